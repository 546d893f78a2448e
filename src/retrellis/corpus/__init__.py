"""Utterances, their text and pronunciations, and the checks on them."""
