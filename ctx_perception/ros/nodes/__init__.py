"""The node implementations."""
