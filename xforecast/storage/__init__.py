"""Saved models: the file format, writing it, and reading every version of it."""
