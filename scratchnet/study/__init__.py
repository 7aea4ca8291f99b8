"""Grids of seeded runs, and their report."""
