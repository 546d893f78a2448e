"""Jobs: their start, their resources, their hosts and their end."""
