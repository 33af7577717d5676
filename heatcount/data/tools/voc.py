"""Pascal VOC, as labelImg and CVAT write it: an XML file of boxes for each image."""

from functools import partial
from pathlib import Path

from heatcount.data.label_files import XmlElement, read_xml
from heatcount.data.labels import Label, LabelParser
from heatcount.data.marks import ImageLabelFormat, Marks, first_bytes, stated_size
from heatcount.data.source import DataSource


def _parse(path: Path, source: DataSource, exports_every_image: bool) -> Label:
    annotation = read_annotation(path)
    size = stated_size(_size(annotation, "width"), _size(annotation, "height"))
    marks = Marks(size=size, exports_every_image=exports_every_image)
    for box in annotation.findall(".//object"):
        name = (box.findtext("name") or "").strip()
        if not name:
            raise ValueError("an object has no <name>")
        if source.is_person(name):
            marks.add_box(name, source, xml_numbers(box, "bndbox/xmin", "bndbox/ymin", "bndbox/xmax", "bndbox/ymax"))
        else:
            marks.other_classes.add(name)
    return marks.as_label()


def read_annotation(path: Path) -> XmlElement:
    """The file's root, with every tag in lower case and without a namespace."""
    root = read_xml(path)
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].lower()
    if root.tag != "annotation":
        raise ValueError(f"its root element is <{root.tag}>, not <annotation>")
    return root


def xml_numbers(element: XmlElement, *paths: str) -> list[float]:
    """The number at each of the `paths` below an object."""
    numbers = []
    for path in paths:
        text = element.findtext(path)
        if text is None:
            raise ValueError(f"an object has no {path}")
        numbers.append(float(text))
    return numbers


def _size(annotation: XmlElement, side: str) -> str:
    text = (annotation.findtext(f"size/{side}") or "").strip()
    return text if text[:1].isdigit() else ""


def _is_voc(path: Path) -> bool:
    """CVAT's own files are XML too."""
    return b"<annotations" not in first_bytes(path)


def _parser(paths: list[Path], root: Path, source: DataSource) -> LabelParser:
    is_from_cvat = (root / "labelmap.txt").exists()
    return partial(_parse, source=source, exports_every_image=is_from_cvat)


VOC = ImageLabelFormat("voc", ".xml", ("annotations", "annotation", "labels"), _is_voc, _parser)
