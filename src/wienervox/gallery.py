"""Enrolled speakers in one file."""
