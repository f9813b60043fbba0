"""From pandas tables and delimited files to Datasets."""
