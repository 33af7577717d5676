"""The labels that annotation tools export."""
