"""Documents as a corpus: each format becomes blocks, and the blocks become passages."""
