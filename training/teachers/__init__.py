"""The models that label images for a student, and their maps."""
