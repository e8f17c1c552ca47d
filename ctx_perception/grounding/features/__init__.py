"""The features that attribute and relation words are grounded in."""
