"""From a claim and its passages to a label."""
