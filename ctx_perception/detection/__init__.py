"""Object detectors, point prompts and depth measurement."""
