"""The config keys, and the presets."""
