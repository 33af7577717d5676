"""Evaluation jobs that outlive the process."""
