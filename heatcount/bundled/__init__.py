"""The model that ships in the package; MODEL_CARD.md describes it."""

from pathlib import Path

BUNDLED_NAME = "bundled"
BUNDLED_ONNX = Path(__file__).with_name("lite-int8.onnx")
BUNDLED_CHECKPOINT = Path(__file__).with_name("lite.safetensors")
