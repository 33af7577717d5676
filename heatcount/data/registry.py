"""Every layout and every annotation tool that is read. To add one, write its file and name it here."""

from pathlib import Path

from heatcount.data.layouts import (
    gcc,
    jhu_crowd,
    mall,
    modality_folders,
    nwpu_crowd,
    rgbt_cc,
    shanghaitech,
    ucf_qnrf,
    ucsd,
    visdrone,
    voc_folders,
    worldexpo,
)
from heatcount.data.listing import Layout, Listing
from heatcount.data.marks import ImageLabelFormat, SetLabelFormat
from heatcount.data.source import DataSource
from heatcount.data.tools import coco, csv_labels, cvat, label_studio, labelme, via, voc, yolo

LAYOUTS: tuple[Layout, ...] = (
    voc_folders.list_voc,
    modality_folders.list_modality_folders,
    visdrone.list_visdrone,
    nwpu_crowd.list_nwpu_crowd,
    jhu_crowd.list_jhu_crowd,
    shanghaitech.list_shanghaitech,
    mall.list_mall,
    ucsd.list_ucsd,
    worldexpo.list_worldexpo,
    gcc.list_gcc,
    ucf_qnrf.list_ucf_qnrf,
    rgbt_cc.list_flat,
)
"""The first that finds images in a folder lists it."""

IMAGE_LABELS: tuple[ImageLabelFormat, ...] = (
    voc.VOC,
    labelme.LABELME,
    yolo.YOLO,
)
"""Tools that write a file for each image."""

SET_LABELS: tuple[SetLabelFormat, ...] = (
    via.VIA,
    label_studio.LABEL_STUDIO,
    coco.COCO,
    cvat.CVAT,
    csv_labels.CSV,
)
"""Tools that write one file for many images."""


def list_folder(folder: Path, source: DataSource) -> Listing | None:
    """The folder's images and labels, by the first layout that it fits."""
    for layout in LAYOUTS:
        listing = layout(folder, source)
        if listing and (listing.ids() or listing.parts):
            return listing
    return None
