"""The pairs that the demo offers at a click: generated ones, or the operator's own."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from heatcount.app.widgets import fit_for_page
from heatcount.data.synthetic import synthetic_scene
from heatcount.errors import HeatcountError
from heatcount.imaging.pair import Pair
from heatcount.imaging.pixels import Image, encode_image, resize
from heatcount.sources.folders import image_files, with_known_modality
from heatcount.sources.pairing import pair_files

_MOST = 9


@dataclass(frozen=True)
class Example:
    caption: str
    rgb: Path | None
    thermal: Path | None

    def thumbnail(self) -> Image:
        pair = Pair.read(self.rgb, self.thermal)
        halves = [resize(image, *pair.size) for image in (pair.rgb, pair.thermal) if image is not None]
        middle = pair.size[0] // 2
        return fit_for_page(np.hstack([halves[0][:, :middle], halves[-1][:, middle:]]), 320)


def synthetic_examples(folder: Path) -> list[Example]:
    examples = []
    for seed, (name, people) in enumerate((("day", 24), ("night", 16), ("16-bit", 32))):
        scene = synthetic_scene(np.random.default_rng(seed), 640, 480, people, night=name == "night")
        heat = 7000 + 8 * scene.thermal[..., 0].astype(np.uint16) if name == "16-bit" else scene.thermal[..., 0]
        rgb, thermal = folder / f"synthetic-{name}_RGB.jpg", folder / f"synthetic-{name}_T.png"
        rgb.write_bytes(encode_image(scene.rgb, rgb.suffix))
        thermal.write_bytes(encode_image(heat, thermal.suffix))
        examples.append(Example(f"Synthetic: {name}, {people} people", rgb, thermal))
    return examples


def examples_in(folder: Path) -> list[Example]:
    scenes = [with_known_modality(folder, scene) for scene in pair_files(image_files(folder), folder).scenes[:_MOST]]
    if not scenes:
        raise HeatcountError(f"--examples {folder} holds no image. Give a folder of pairs, or leave it out.")
    return [
        Example(scene.name, *(folder / path if path else None for path in (scene.rgb, scene.thermal)))
        for scene in scenes
    ]
