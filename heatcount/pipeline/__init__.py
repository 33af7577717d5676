"""Counting more than one pair: a camera's frames in the order of time, a recording, or a folder."""
