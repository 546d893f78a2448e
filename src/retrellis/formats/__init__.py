"""Bytes to records and back, a module per format. Knows nothing of training."""
