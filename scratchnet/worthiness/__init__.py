"""Is a text worth checking? System C's kernel ensemble, from scratch."""
