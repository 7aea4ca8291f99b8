"""Arguments and display, nothing else."""
