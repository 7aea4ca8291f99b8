"""Encoders, heads and linear models: arrays in, arrays out."""
