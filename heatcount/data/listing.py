"""The files of one folder by sample id, and the samples that they make."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path, PurePath, PureWindowsPath

from heatcount.data.folders import add_once
from heatcount.data.labels import LabelParser
from heatcount.data.sample import Sample
from heatcount.data.source import DataSource
from heatcount.errors import HeatcountError
from heatcount.files import read_text
from heatcount.imaging.camera_settings import CameraSettings
from heatcount.imaging.pixels import Modality
from heatcount.sources.folders import lone_modality
from heatcount.sources.pairing import COPY_SUFFIXES, SceneFiles, pair_files

# These names' ids have no tag even when the partner is missing. Any other lone image keeps its whole name.
_BENCHMARK_NAME = re.compile(r".+_(rgb|t)|(?-i:\d+R)", re.IGNORECASE | re.DOTALL)


@dataclass
class Listing:
    """What a layout finds in one folder."""

    layout: str
    rgb: dict[str, Path] = field(default_factory=dict)
    thermal: dict[str, Path] = field(default_factory=dict)
    lone: dict[str, Path] = field(default_factory=dict)
    """Images whose name and place do not say what they show."""
    labels: dict[str, tuple[Path, LabelParser]] = field(default_factory=dict)
    split_lists: dict[str, Path] = field(default_factory=dict)
    """By split: a file that names its samples."""
    split_ids: dict[str, list[str]] = field(default_factory=dict)
    """By split: its samples, where the layout itself says."""
    parts: dict[str, tuple[Path, "Listing"]] = field(default_factory=dict)
    """By split: its folder and listing, for a layout whose splits lie deeper than the folder's own subfolders."""
    also_read: set[Path] = field(default_factory=set)
    """Other files that belong to the layout, and so are not reported as unread."""
    other_names: dict[str, str] = field(default_factory=dict)
    """Sample ids, by the other names under which a label may know them."""
    is_ultralytics: bool = False
    """An image without a label file is then a background."""

    def ids(self) -> set[str]:
        """Of the samples that have an image."""
        return {*self.rgb, *self.thermal, *self.lone}

    def images(self) -> list[tuple[str, Path]]:
        """Each with its sample's id. A pair's frame, the thermal image, comes after its partner."""
        return [*self.rgb.items(), *self.lone.items(), *self.thermal.items()]

    def find(self, name: str) -> str | None:
        """The id of the sample that a line of a list names: by that id, or by a path of one of its images."""
        stem = PureWindowsPath(name).stem
        keys = (name, self.other_names.get(name), stem, self.other_names.get(stem))
        return next((key for key in keys if key in self.rgb or key in self.thermal or key in self.lone), None)

    def add_images(self, folder: Path, images: Iterable[Path]) -> None:
        """Pair them by their names and their places below `folder`."""
        relative = [path.relative_to(folder) for path in images]
        pairing = pair_files(relative, folder)
        for scene in pairing.scenes:
            self._add_scene(folder, scene)
        if self.rgb.keys() & self.thermal.keys():
            return
        # Where nothing pairs, a_v.jpg and a_w.jpg are two scenes, not one camera's spare image.
        for path in pairing.unused:
            if path.suffix.lower() not in COPY_SUFFIXES:
                self._add_scene(folder, pair_files([path]).scenes[0])

    def add_visible(self, images: dict[str, Path], source: DataSource) -> None:
        """For sets of photographs. Some of those are grey, and must not be taken for thermal."""
        if source.lone == "thermal":
            self.thermal.update(images)
        else:
            self.rgb.update(images)

    def add_labels(self, paths: dict[str, Path], parser: LabelParser) -> None:
        """`paths` are by sample id, or by the name of one of its images."""
        known = self.ids()
        for name, path in paths.items():
            key = name if name in known else self.other_names.get(name, name)
            self.labels[key] = path, parser

    def _add_scene(self, folder: Path, scene: SceneFiles) -> None:
        if scene.unknown:
            add_once(self.lone, scene.unknown.stem, folder / scene.unknown)
            return
        frame = scene.thermal or scene.rgb
        assert frame is not None
        shared_name = PurePath(scene.name).name
        uses_shared_name = (scene.rgb and scene.thermal) or _BENCHMARK_NAME.fullmatch(frame.stem)
        key = shared_name if uses_shared_name else frame.stem
        self.other_names[shared_name] = key
        for images, path in ((self.rgb, scene.rgb), (self.thermal, scene.thermal)):
            if path:
                add_once(images, key, folder / path)
                self.other_names[path.stem] = key


Layout = Callable[[Path, DataSource], Listing | None]


def make_samples(listings: dict[str, Listing], source: DataSource) -> dict[str, dict[str, Sample]]:
    """From listings by split, the samples by split and id."""
    lone = source.lone or lone_modality(path for listing in listings.values() for path in listing.lone.values())
    settings = source.camera_settings()
    splits: dict[str, dict[str, Sample]] = {}
    for name, listing in listings.items():
        samples = _samples(listing, lone, settings)
        if not listing.split_lists and not listing.split_ids:
            splits[name] = samples
        for split, path in listing.split_lists.items():
            splits[split] = _listed(path, listing, samples)
        for split, ids in listing.split_ids.items():
            splits[split] = {key: samples[key] for key in ids if key in samples}
    return splits


def _samples(listing: Listing, lone: Modality, settings: CameraSettings) -> dict[str, Sample]:
    images = {"rgb": dict(listing.rgb), "thermal": dict(listing.thermal)}
    for key, path in listing.lone.items():
        add_once(images[lone], key, path)
    samples = {}
    for key in listing.ids():
        label_path, parser = listing.labels.get(key, (None, None))
        samples[key] = Sample(key, images["rgb"].get(key), images["thermal"].get(key), label_path, parser, settings)
    return samples


def _listed(path: Path, listing: Listing, samples: dict[str, Sample]) -> dict[str, Sample]:
    chosen = {}
    for line in filter(None, map(str.strip, read_text(path).splitlines())):
        key = listing.find(line)
        if key is None:
            raise HeatcountError(f"{path} lists '{line}', which has no image. Add the image or remove the line.")
        chosen[key] = samples[key]
    return chosen
