"""The subscribers, publishers and service clients of the nodes."""
