"""Sentence handling: evaluates a parsed term on a scene, builds lessons and generates the reply."""
