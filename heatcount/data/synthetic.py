"""A generated RGB-T data set for tests and first steps. It is synthetic: it says nothing about real accuracy."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from heatcount.errors import HeatcountError
from heatcount.files import write_bytes, write_json, write_text
from heatcount.imaging.pixels import Image, encode_image

_MARKER = "SYNTHETIC.txt"
_SUBPIXEL_BITS = 4


@dataclass(frozen=True)
class Scene:
    """Aligned `[height, width, 3]` uint8 images, and the heads as `[people, 2]` x, y in pixels."""

    rgb: Image
    thermal: Image
    points: np.ndarray
    night: bool
    visible_in: list[str]
    """For each person: `both`, `rgb` (as warm as the ground) or `thermal` (outside the lamplight, or in shade)."""


def synthetic_scene(rng: np.random.Generator, width: int, height: int, people: int, night: bool) -> Scene:
    """By night, only the people in lamplight show in the visible image."""
    rgb = _ground(rng, width, height, 14)[..., None] + rng.uniform(105, 150) + rng.uniform(-12, 12, 3)
    ground_warmth = 60 if night else 95
    thermal = _ground(rng, width, height, 7) + ground_warmth
    for _ in range(rng.integers(2, 6)):
        # Parked cars and the like, some of them warm, so that brightness alone does not make a person.
        left, top = rng.integers((width, height))
        across, down = rng.integers((24, 12), (56, 26))
        rgb[top : top + down, left : left + across] = rng.uniform(30, 230, 3)
        thermal[top : top + down, left : left + across] = rng.uniform(50, 190)
    rgb = np.ascontiguousarray(rgb.clip(0, 255), np.uint8)
    thermal = np.ascontiguousarray(thermal.clip(0, 255), np.uint8)

    points = rng.uniform((0.02, 0.02), (0.98, 0.92), (people, 2)) * (width, height)
    points = points[points[:, 1].argsort()].round(1)
    chances = (0.3, 0.0, 0.7) if night else (0.7, 0.15, 0.15)
    visible_in = rng.choice(["both", "rgb", "thermal"], people, p=chances).tolist()
    ambient_light = 0.08 if night else 1.0
    lamplight = 0.7 if night else 1.0
    light = np.full((height, width), ambient_light, np.float32)
    for (x, y), seen in zip(points, visible_in, strict=True):
        size = 2.2 + 1.8 * y / height
        if seen != "thermal":
            draw_person(rgb, x, y, size, (35, 28, 25), tuple(rng.uniform(0, 255, 3)), (40, 45, 70))
            cv2.circle(light, (int(x), int(y + 4 * size)), int(9 * size), lamplight, -1)
        if seen != "rgb":
            warmth = rng.uniform(190, 230)
            draw_person(thermal, x, y, size, (warmth + 25,), (warmth,), (warmth - 15,))
    lit = rgb * cv2.GaussianBlur(light, (0, 0), 6)[..., None] + rng.normal(0, 2, rgb.shape)
    blurred = cv2.GaussianBlur(thermal, (0, 0), 0.7) + rng.normal(0, 1.5, thermal.shape)
    grey = np.repeat(blurred[..., None], 3, axis=2)
    return Scene(lit.clip(0, 255).astype(np.uint8), grey.clip(0, 255).astype(np.uint8), points, night, visible_in)


def write_synthetic(folder: Path, images: dict[str, int], size: tuple[int, int], max_people: int, seed: int) -> None:
    """Write `images[split]` scenes for each split in RGBT-CC's layout, day and night by turns."""
    if folder.exists() and any(folder.iterdir()):
        raise HeatcountError(f"{folder} is not empty. Give a new folder, so that nothing in it is overwritten.")
    write_text(folder / _MARKER, "Synthetic data from `heatcount synth`. No camera took these images.\n")
    places = ((split, index) for split, count in images.items() for index in range(count))
    for number, (split, index) in enumerate(places):
        rng = np.random.default_rng([seed, number])
        people = int(rng.integers(max_people + 1))
        scene = synthetic_scene(rng, *size, people, night=index % 2 == 1)
        stem = folder / split / f"synthetic{number + 1:04d}"
        write_bytes(Path(f"{stem}_RGB.jpg"), encode_image(scene.rgb, ".jpg"))
        write_bytes(Path(f"{stem}_T.jpg"), encode_image(scene.thermal, ".jpg"))
        label = {"points": scene.points.tolist(), "night": scene.night, "visible_in": scene.visible_in}
        write_json(Path(f"{stem}_GT.json"), label | {"synthetic": True})


def is_synthetic(folder: Path) -> bool:
    """Whether `write_synthetic` made this data set, or the one that this is a split of."""
    return (folder / _MARKER).is_file() or (folder.resolve().parent / _MARKER).is_file()


def _ground(rng: np.random.Generator, width: int, height: int, deviation: float) -> np.ndarray:
    patches = rng.normal(0, deviation, (height // 48 + 2, width // 48 + 2))
    return cv2.resize(patches, (width, height), interpolation=cv2.INTER_CUBIC)


def draw_person(
    image: np.ndarray,
    x: float,
    y: float,
    size: float,
    head: tuple[float, ...],
    body: tuple[float, ...],
    legs: tuple[float, ...],
) -> None:
    """In place: ellipses around the head at x, y, whose radius is `size` pixels."""
    parts = ((-0.7, 7.5, 0.6, 2.8, legs), (0.7, 7.5, 0.6, 2.8, legs), (0, 3.5, 1.7, 2.6, body), (0, 0, 0.9, 1, head))
    for right, down, across, tall, colour in parts:
        values = np.array([x + right * size, y + down * size, across * size, tall * size]) * 2**_SUBPIXEL_BITS
        centre_x, centre_y, half_width, half_height = map(int, values)
        cv2.ellipse(
            image, (centre_x, centre_y), (half_width, half_height), 0, 0, 360, colour, -1, cv2.LINE_AA, _SUBPIXEL_BITS
        )
