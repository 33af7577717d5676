"""From a few labelled frames of one camera to a model that is ready to serve."""
