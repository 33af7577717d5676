"""Pascal VOC's folders: JPEGImages/7.jpg, Annotations/7.xml, and the splits' lists in ImageSets/Main."""

from pathlib import Path

from heatcount.data.folders import SPLITS, files_by_stem, find_subfolder, frame_files, split_named
from heatcount.data.listing import Listing
from heatcount.data.source import DataSource


def list_voc(folder: Path, source: DataSource) -> Listing | None:
    """The labels are found later, as any tool's are."""
    lists = files_by_stem(find_subfolder(find_subfolder(folder, "imagesets"), "main"), {".txt"})
    images = find_subfolder(folder, "jpegimages")
    if images is None and lists:
        images = find_subfolder(folder, "images")
    if images is None:
        return None
    listing = Listing("voc", also_read=set(lists.values()))
    listing.add_images(images, frame_files(images))
    by_split = {split_named(name) or name.lower(): path for name, path in lists.items()}
    listing.split_lists = {split: by_split[split] for split in SPLITS if split in by_split}
    if "trainval" in by_split and not {"train", "val"} & by_split.keys():
        listing.split_lists["train"] = by_split["trainval"]
    return listing
