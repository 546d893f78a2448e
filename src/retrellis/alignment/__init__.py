"""The saved aligner, and what it gives: boundaries, confidence and exports."""
