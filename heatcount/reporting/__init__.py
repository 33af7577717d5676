"""Results for people: overlays, plots, videos and spreadsheets."""
