"""Datasets, runs, jobs and decisions on disk."""
