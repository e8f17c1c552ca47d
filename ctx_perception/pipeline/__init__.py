"""Converts frames to scenes by detection, tracking and few-shot search."""
