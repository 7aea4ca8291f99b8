"""A page on which to try a run, and the same as JSON."""
