"""What is learned from text alone: stem vectors, masked stems and contrasts."""
