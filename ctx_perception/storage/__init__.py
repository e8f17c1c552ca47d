"""The SQLite lesson store."""
