"""UCF-QNRF: img_0007.jpg beside img_0007_ann.mat."""

from pathlib import Path

from heatcount.data.folders import files_by_stem
from heatcount.data.labels import Label, as_points
from heatcount.data.listing import Listing
from heatcount.data.matlab import matlab_variable
from heatcount.data.source import DataSource

_LABEL_TAG = "_ann"


def list_ucf_qnrf(folder: Path, source: DataSource) -> Listing | None:
    """One split."""
    files = files_by_stem(folder, {".mat"})
    labels = {stem[: -len(_LABEL_TAG)]: path for stem, path in files.items() if stem.lower().endswith(_LABEL_TAG)}
    if not labels:
        return None
    listing = Listing("ucf-qnrf")
    listing.add_visible(files_by_stem(folder), source)
    listing.add_labels(labels, parse_ucf_qnrf)
    return listing


def parse_ucf_qnrf(path: Path) -> Label:
    """`annPoints` has a row of x, y for each person."""
    return Label(as_points(matlab_variable(path, "annPoints")))
