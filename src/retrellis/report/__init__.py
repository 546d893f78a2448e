"""The report page, and the picture of one utterance."""
