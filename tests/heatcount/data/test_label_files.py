"""Label files in their less usual forms, and past their limits. Images are 64×48."""

import csv
import json

import h5py
import numpy as np
import pytest
from scipy.io import savemat

from heatcount import HeatcountError, open_dataset
from tests.support import TINY_MODEL, rgbtcc_sample, write, write_image


def heads(source):
    samples = [sample for split in open_dataset(source).splits.values() for sample in split]
    return {sample.id: sample.points().round(4).tolist() for sample in samples if sample.labeled}


def studio_result(region, x, to_name="image", **value):
    place = {"x": x, "y": 50, "width": 25, "height": 0}
    return {"id": region, "to_name": to_name, "original_width": 64, "original_height": 48, "value": place | value}


def studio_export(folder, data, results):
    write(folder / "project.json", json.dumps([{"data": data, "annotations": [{"result": results}]}]))


def test_label_studios_results_of_one_region_are_one_person_of_one_class(tmp_path):
    write_image(tmp_path / "a.jpg")
    person = [studio_result("p", 0), studio_result("p", 0, labels=["person"]), studio_result("p", 0, choices=["no"])]
    car = [studio_result("c", 50, rectanglelabels=["car"]), studio_result("c", 50, text=["red"])]
    studio_export(tmp_path, {"image": "a.jpg"}, person + car)
    assert heads(tmp_path) == {"a": [[8, 24]]}


@pytest.mark.parametrize("tags", [("visible", "ir"), ("img-rgb", "img_thermal")])
def test_label_studios_marks_on_both_images_of_a_pair_are_not_added_up(tmp_path, tags):
    rgbtcc_sample(tmp_path, "1", None)
    data = {"visible": "1_RGB.jpg", "ir": "1_T.jpg"}
    studio_export(tmp_path, data, [studio_result("v", 0, tags[0]), studio_result("t", 50, tags[1])])
    assert heads(tmp_path) == {"1": [[40, 24]]}
    studio_export(tmp_path, data, [studio_result("v", 0, "left")])
    with pytest.raises(HeatcountError, match="'left' may be on any of the images"):
        heads(tmp_path)


def test_the_parts_of_a_cvat_group_are_one_person_and_grouped_clicks_are_not(tmp_path):
    write_image(tmp_path / "a.jpg")
    shapes = """<polygon label="person" group_id="1" points="8,4;24,4;16,10"/>
    <box label="person" group_id="1" xtl="10" ytl="30" xbr="20" ybr="44"/>
    <box label="bag" group_id="1" xtl="30" ytl="30" xbr="60" ybr="44"/>
    <points label="person" group_id="2" points="40,1;50,1"/>
    <box label="person" group_id="0" xtl="0" ytl="0" xbr="2" ybr="10"/>
    <box label="person" group_id="0" xtl="4" ytl="0" xbr="6" ybr="10"/>"""
    write(tmp_path / "annotations.xml", f'<annotations><image name="a.jpg">{shapes}</image></annotations>')
    assert sorted(heads(tmp_path)["a"]) == [[1, 1], [5, 1], [16, 8], [40, 1], [50, 1]]


@pytest.mark.parametrize(("encoding", "name"), [("gb2312", "行人"), ("shift_jis", "人"), ("utf-16", "사람")])
def test_xml_is_read_in_the_encoding_that_it_declares(tmp_path, encoding, name):
    write_image(tmp_path / "a.jpg")
    box = "<bndbox><xmin>8</xmin><ymin>4</ymin><xmax>24</xmax><ymax>44</ymax></bndbox>"
    body = f"<annotation><!-- by labelImg --><object><name>{name}</name>{box}</object></annotation>"
    write(tmp_path / "a.xml", f'<?xml version="1.0" encoding="{encoding}"?>{body}'.encode(encoding))
    assert heads(f"{tmp_path}::class={name}") == {"a": [[16, 8]]}


def test_xml_never_takes_in_another_file(tmp_path):
    write_image(tmp_path / "set/a.jpg")
    outside = write(tmp_path / "outside", "person")
    entity = f'<!DOCTYPE annotation [<!ENTITY class SYSTEM "{outside.as_uri()}">]>'
    write(tmp_path / "set/a.xml", f"{entity}<annotation><object><name>&class;</name></object></annotation>")
    with pytest.raises(HeatcountError, match="Entity 'class' not defined"):
        heads(tmp_path / "set")


def test_percent_encoded_label_names_find_their_images(tmp_path):
    for image, label in (("입구 1", "%EC%9E%85%EA%B5%AC%201"), ("50%25", "50%25"), ("cafe\u0301", "caf%C3%A9")):
        write_image(tmp_path / f"images/{image}.jpg")
        write(tmp_path / f"labels/{label}.txt", "0 0.5 0.5 0 0")
    assert heads(tmp_path) == {name: [[32, 24]] for name in ("입구 1", "50%25", "cafe\u0301")}
    assert open_dataset(tmp_path).warnings() == []


def test_a_newline_in_a_name_loses_neither_the_label_nor_the_row(cli, tmp_path):
    rgbtcc_sample(tmp_path / "set", "gate\n1", [[16, 8]])
    assert heads(tmp_path / "set") == {"gate\n1": [[16, 8]]}
    for command, column in (("evaluate", "id"), ("count", "name")):
        cli.ok(command, tmp_path / "set", "--model", TINY_MODEL, "--csv", tmp_path / f"{command}.csv")
        with (tmp_path / f"{command}.csv").open(encoding="utf-8-sig", newline="") as table:
            assert [row[column] for row in csv.DictReader(table)] == ["gate\n1"]
    assert (
        cli.json("count", tmp_path / "set", "--model", TINY_MODEL, "--csv", tmp_path / "count.csv", "--resume")[
            "resumed"
        ]
        == 1
    )


def matlab_73(path, fill):
    path.parent.mkdir(exist_ok=True)
    with h5py.File(path, "w", userblock_size=512) as file:
        fill(file)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


def test_matlab_73_has_arrays_empty_arrays_cells_and_structures(tmp_path):
    def empty(file):
        file["annPoints"] = np.array([0, 2], np.uint64)
        file["annPoints"].attrs["MATLAB_empty"] = 1

    def cell_of_a_structure(file):
        structure = file.create_group("#refs#/a")
        structure["location"] = [[16.0, 1.0], [8.0, 2.0]]
        structure["count"] = [[2.0]]
        fields = np.empty(2, object)
        fields[:] = [np.frombuffer(name, "S1") for name in (b"location", b"count")]
        structure.attrs.create("MATLAB_fields", fields, dtype=h5py.vlen_dtype("S1"))
        file.create_dataset("image_info", data=[[structure.ref]], dtype=h5py.ref_dtype)

    for name in ("qnrf/img_1.jpg", "qnrf/img_2.jpg", "shanghai/images/IMG_1.jpg"):
        write_image(tmp_path / name)
    matlab_73(tmp_path / "qnrf/img_1_ann.mat", lambda file: file.create_dataset("annPoints", data=[[16.0], [8.0]]))
    matlab_73(tmp_path / "qnrf/img_2_ann.mat", empty)
    matlab_73(tmp_path / "shanghai/ground_truth/GT_IMG_1.mat", cell_of_a_structure)
    assert heads(tmp_path / "qnrf") == {"img_1": [[16, 8]], "img_2": []}
    assert heads(tmp_path / "shanghai") == {"IMG_1": [[16, 8], [1, 2]]}


@pytest.mark.parametrize(
    ("fill", "cause"),
    [
        (lambda file: file.create_dataset("annPoints", (2, 10**8), float, compression="gzip"), "limit of 50 MB"),
        (lambda file: file.create_dataset("annPoints", (2, 1), float, external="other.bin"), "in another file"),
        (lambda file: file.update(annPoints=h5py.ExternalLink("other.mat", "annPoints")), "is a link"),
    ],
)
def test_matlab_73_is_held_to_its_own_file_and_to_the_limit(tmp_path, fill, cause):
    write_image(tmp_path / "img_1.jpg")
    matlab_73(tmp_path / "img_1_ann.mat", fill)
    with pytest.raises(HeatcountError, match=cause):
        heads(tmp_path)


@pytest.mark.parametrize(
    ("name", "start", "item", "cause"),
    [
        ("a_GT.json", '{"points": [', "[1,1],", "limit of 1,000,000 values"),
        ("a.txt", "0", " 0.1 0.1", "limit of 1,000,000 values"),
        ("a.xml", "<annotation>", "<object/>", "limit of 1,000,000 values"),
        ("points.csv", "image,x,y\n", "a,1,1\n", "limit of 1,010,000 values for 1 images"),
        ("annotations.xml", '<annotations><points points="', "1,1;", "limit of 1,010,000 values for 1 images"),
    ],
)
def test_millions_of_points_are_refused_before_they_are_parsed(tmp_path, name, start, item, cause):
    write_image(tmp_path / "a.jpg")
    # No parser would reach the end of these files without an error of its own.
    write(tmp_path / name, start + item * 2_000_000 + "?")
    with pytest.raises(HeatcountError, match=cause):
        heads(tmp_path)


def test_a_compressed_matlab_file_is_judged_by_what_it_unpacks_to(tmp_path):
    write_image(tmp_path / "img_1.jpg")
    savemat(tmp_path / "img_1_ann.mat", {"annPoints": np.zeros((3_200_000, 2))}, do_compression=True)
    with pytest.raises(HeatcountError, match="unpacks to more than the limit of 50 MB"):
        heads(tmp_path)


def test_the_largest_crowds_are_within_the_limits_and_an_option_moves_that_of_a_set(tmp_path):
    crowd = [[number % 64, 1] for number in range(30_000)]
    write_image(tmp_path / "crowd/a.jpg")
    write(tmp_path / "crowd/a_GT.json", json.dumps({"points": crowd}, indent=4))
    assert heads(tmp_path / "crowd") == {"a": crowd}
    write_image(tmp_path / "table/a.jpg")
    write(tmp_path / "table/points.csv", "image,x,y\na,1,2\n" + "\n" * 1_100_000)
    assert heads(f"{tmp_path}/table::max_values=2000000") == {"a": [[1, 2]]}


def test_label_studios_json_min_repeats_a_regions_place_and_has_no_ids(tmp_path):
    write_image(tmp_path / "a.jpg")
    places = [{"x": x, "y": 50, "width": 25, "height": 0, "original_width": 64, "original_height": 48} for x in (0, 50)]
    task = {
        "image": "a.jpg",
        "label": [places[0] | {"rectanglelabels": ["person"]}, places[1] | {"rectanglelabels": ["car"]}],
        "hidden": [place | {"choices": ["no"]} for place in places],
    }
    write(tmp_path / "project.json", json.dumps([task]))
    assert heads(tmp_path) == {"a": [[8, 24]]}
