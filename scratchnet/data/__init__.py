"""Claims, corpora and data sets, and a reader for each format."""
