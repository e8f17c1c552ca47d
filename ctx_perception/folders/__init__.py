"""Batch operations on image directories: attribute learning and search."""
