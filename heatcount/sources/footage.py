"""A sample of the frames in a video file, with the other camera's recording where that lies beside it."""

import math
from collections.abc import Iterator
from pathlib import Path

from heatcount.console import notify
from heatcount.imaging.camera_settings import CameraSettings
from heatcount.imaging.pair import Pair
from heatcount.imaging.pixels import Modality, encode_image, is_grey
from heatcount.imaging.reading import InputWarning
from heatcount.sources.folders import VIDEO_SUFFIXES
from heatcount.sources.pairing import SceneFiles, pair_files
from heatcount.sources.recording import Recording
from heatcount.sources.videos import paired_frames


class Footage:
    """gate_RGB.mp4 and gate_T.mp4 are read together, whichever is given.

    Where the name does not say what a video shows, `lone` does. Without that, a grey one is taken to be thermal.
    """

    def __init__(self, video: Path, settings: CameraSettings | None = None, lone: Modality | None = None) -> None:
        recording = Recording(video)
        self._settings = settings or CameraSettings()
        scene = _scene_of(video)
        if scene.unknown:
            if lone:
                is_thermal = lone == "thermal"
            else:
                first_frame = next(iter(recording))
                is_thermal = is_grey(first_frame.pixels)
            scene = SceneFiles(scene.name, thermal=video) if is_thermal else SceneFiles(scene.name, rgb=video)
        self.rgb = Path(scene.rgb) if scene.rgb else None
        self.thermal = Path(scene.thermal) if scene.thermal else None
        self.name = scene.name
        self.warnings: list[InputWarning] = []
        """Of the files, such as that one is cut short. They are known once `frames` has ended."""

    def describe(self) -> str:
        """Which file is read as what."""
        parts = [f"{path} as {kind}" for path, kind in ((self.rgb, "visible"), (self.thermal, "thermal")) if path]
        return " and ".join(parts)

    def frames(self, most: int) -> Iterator[tuple[int, Pair]]:
        """About `most` frames, evenly spaced, each with its number from 0. Those count the thermal frames, if any."""
        rgb = Recording(self.rgb) if self.rgb else None
        thermal = Recording(self.thermal) if self.thermal else None
        reference = thermal or rgb
        assert reference is not None
        if reference.frames:
            step = math.ceil(reference.frames / most)
            every = step / reference.fps
        else:
            # A bare stream does not know its length, and gives one frame a second.
            every = 1
        for _, pair in paired_frames(rgb, thermal, self._settings, every):
            yield reference.frames_read - 1, pair
        self.warnings = [warning for each in (rgb, thermal) if each for warning in each.warnings()]
        for warning in self.warnings:
            notify(f"Warning: {warning.message}")

    def expected_frames(self, most: int) -> int:
        """How many `frames` will give."""
        path = self.thermal or self.rgb
        assert path is not None
        length = Recording(path).frames
        if not length:
            return most
        step = math.ceil(length / most)
        return math.ceil(length / step)

    def as_files(self, number: int, pair: Pair, folder: Path) -> dict[Path, bytes]:
        """A frame's images, under names that make `folder` a data set."""
        files = {}
        for image, tag in ((pair.rgb, "RGB"), (pair.thermal, "T")):
            if image is not None:
                files[folder / f"{self.name}-{number:06}_{tag}.png"] = encode_image(image, ".png")
        return files


def _scene_of(video: Path) -> SceneFiles:
    """By name alone: the folder that a video lies in says nothing of it."""
    suffixes = VIDEO_SUFFIXES | {video.suffix.lower()}
    names = [Path(path.name) for path in video.parent.iterdir() if path.suffix.lower() in suffixes]
    for scene in pair_files(names).scenes:
        if Path(video.name) in (scene.rgb, scene.thermal):
            rgb = video.with_name(scene.rgb.name) if scene.rgb else None
            thermal = video.with_name(scene.thermal.name) if scene.thermal else None
            return SceneFiles(scene.name, rgb, thermal)
    return SceneFiles(video.stem, unknown=video)
