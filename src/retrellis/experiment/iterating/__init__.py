"""The first model, then each iteration: train, align, merge, recognise."""
