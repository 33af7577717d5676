"""The commands that need no other part of the project."""
