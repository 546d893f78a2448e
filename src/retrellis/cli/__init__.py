"""The commands. Each imports what it needs late, so that all start quickly."""
