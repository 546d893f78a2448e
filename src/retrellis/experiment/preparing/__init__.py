"""From the user's files to a dataset that has passed every check."""
