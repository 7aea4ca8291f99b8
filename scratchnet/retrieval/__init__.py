"""From a claim to its evidence passages."""
