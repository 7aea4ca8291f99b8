"""A result's folder: store it, train into it, score it, reproduce it."""
