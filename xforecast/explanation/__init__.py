"""Splitting a forecast into terms, by running the model on inputs that are made ordinary."""
