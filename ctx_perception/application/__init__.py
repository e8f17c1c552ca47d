"""The application loop that every transport runs: commands, continuous queries and events."""
