"""Chunk plans as plain data, and batches of chunks through any model."""
