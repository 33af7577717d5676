"""The models that ship in the package; MODEL_CARD.md describes them."""

from pathlib import Path

BUNDLED_NAME = "bundled"
BUNDLED_ONNX = Path(__file__).with_name("lite-int8.onnx")
LARGE_NAME = "large"
LARGE_CHECKPOINT = Path(__file__).with_name("large.safetensors")
BUNDLED_CHECKPOINT = Path(__file__).with_name("lite.safetensors")
