"""Is a text worth checking? Scorer C's kernel ensemble, from scratch."""
