"""From data sets to batches: which images a run uses, in which order, and as pixels or cached features."""
