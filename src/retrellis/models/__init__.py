"""A module per model type behind one small protocol, and their training."""
