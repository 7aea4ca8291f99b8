"""Grids of seeded runs."""
