"""From a claim to its evidence: the index, BM25 and prematch, and the learned rankers."""
