"""The ctx-perception command-line interface."""
