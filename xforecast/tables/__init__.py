"""From tables and delimited files to Datasets, and back."""
