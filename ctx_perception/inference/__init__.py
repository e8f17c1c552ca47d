"""Model files, model wrappers and the inference backends."""
