"""Parses sentences into typed lambda terms. Has no dependency on image processing."""
