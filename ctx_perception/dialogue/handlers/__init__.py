"""One handler for each group of dialogue acts."""
