"""Counting with a checkpoint in PyTorch."""
