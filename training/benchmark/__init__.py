"""A grid of data sets × label ratios × methods × seeds: running its cells, and its tables and pictures."""
