"""Relabelling: recordings in, a label for each segment out."""
