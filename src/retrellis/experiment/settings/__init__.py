"""The config, and the names that it gives to files."""
