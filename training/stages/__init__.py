"""Recipes in stages: preparing data, training, calibrating and exporting, by one command."""
