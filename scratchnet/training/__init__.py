"""The one training loop, with its batches, losses, step and checkpoints."""
