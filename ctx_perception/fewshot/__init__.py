"""Few-shot classification and detection of the classes in the support set."""
