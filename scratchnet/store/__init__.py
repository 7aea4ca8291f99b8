"""A result's folder: its manifest, its weights, and what they were learned from."""
