"""Where each data set keeps its images and labels. A layout returns None for a folder that is not its own."""
