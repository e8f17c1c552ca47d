"""Predicate detection on the Visual Relationship Detection (VRD) data set."""
