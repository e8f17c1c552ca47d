"""Gaussian models of attribute and relation words, and their membership fields."""
