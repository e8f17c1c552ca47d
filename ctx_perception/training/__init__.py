"""Episodic training of few-shot heads: the paper's reference models, and the live pipeline's head."""
