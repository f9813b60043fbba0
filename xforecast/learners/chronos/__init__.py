"""Chronos networks, which are trained already: naming one, finding it and running it."""
