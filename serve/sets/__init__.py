"""Sets of frames: those that the server keeps to be labelled and adapted on."""
