"""The one training engine, with its batches, checkpoints, devices and cross-fitting."""
