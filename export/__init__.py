"""From a checkpoint to a verified ONNX file, and what a network costs to run."""
