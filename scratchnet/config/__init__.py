"""Config keys, presets, and what a key that an older run lacks means."""
