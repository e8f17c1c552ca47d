"""Conversions between the package's data types and ROS messages."""
