"""Turning the checkpoints that the papers' authors released into heatcount's."""
