"""NWPU-Crowd: images/0007.jpg or images_part1/0007.jpg, jsons/0007.json or mats/0007.mat, and lists like train.txt."""

import itertools
import re
from pathlib import Path

from heatcount.data.folders import files_by_stem, find_subfolder, split_named, subfolders
from heatcount.data.layouts.rgbt_cc import parse_json_points
from heatcount.data.layouts.ucf_qnrf import parse_ucf_qnrf
from heatcount.data.listing import Listing
from heatcount.data.source import DataSource
from heatcount.data.tools.labelme import LABELME
from heatcount.files import read_text


def list_nwpu_crowd(folder: Path, source: DataSource) -> Listing | None:
    """All of its splits. The test images have no public labels."""
    image_folders = [child for child in subfolders(folder) if re.fullmatch(r"images(_part\d+)?", child.name.lower())]
    if not image_folders:
        return None
    matlab_files = files_by_stem(find_subfolder(folder, "mats"), {".mat"})
    json_files = files_by_stem(find_subfolder(folder, "jsons"), {".json"})
    is_labelme = any(LABELME.recognises(path) for path in itertools.islice(json_files.values(), 1))
    if not (matlab_files or json_files) or is_labelme:
        return None
    listing = Listing("nwpu-crowd", also_read=set(matlab_files.values()))
    for images in image_folders:
        listing.add_visible(files_by_stem(images), source)
    listing.add_labels(matlab_files, parse_ucf_qnrf)
    listing.add_labels(json_files, parse_json_points)
    for name, path in files_by_stem(folder, {".txt"}).items():
        if split := split_named(name):
            # After the id come the brightness and the crowd's level.
            listing.split_ids[split] = [line.split()[0] for line in read_text(path).splitlines() if line.strip()]
            listing.also_read.add(path)
    return listing
