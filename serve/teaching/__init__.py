"""Teaching the server a camera: sets of frames to label, and the models that come of them."""
