"""Bytes to rows, atomic writes, and the cache."""
