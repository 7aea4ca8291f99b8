"""From text to stems and token ids."""
