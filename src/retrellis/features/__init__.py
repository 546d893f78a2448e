"""Audio to features, and their normalisation."""
