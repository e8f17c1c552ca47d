"""Evaluates lambda terms on a scene."""
