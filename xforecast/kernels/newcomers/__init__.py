"""Forecasting series that have little or no past, from what the others have shown."""
