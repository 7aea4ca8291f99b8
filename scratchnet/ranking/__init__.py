"""From candidates to evidence, learned from gold passages."""
