"""What the commands do that start no workflow."""
