"""From text to stems, and from stems to a network's input. It needs no config."""
