"""Converts camera messages and recordings to arrays. Messages are duck-typed, so ROS is not required."""
