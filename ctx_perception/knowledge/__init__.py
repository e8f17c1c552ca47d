"""The vocabulary and the support set that are derived from the lessons."""
