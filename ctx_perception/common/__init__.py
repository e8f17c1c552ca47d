"""Data types, ports, geometry and validation that every layer uses."""
