"""Optical flow, template matching and multi-object tracking."""
