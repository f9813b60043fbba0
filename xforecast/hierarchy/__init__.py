"""Reconciliation: forecasting totals too, and making the series agree with them."""
