"""Where pairs come from: folders, videos and live streams."""
