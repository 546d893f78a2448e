"""What a run reads, where it writes, and what has changed. The main process decides all this."""
