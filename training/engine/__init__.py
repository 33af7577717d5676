"""The training loop, and what it keeps: the run's folder, log and validations."""
