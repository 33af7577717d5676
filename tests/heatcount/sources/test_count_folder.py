import csv
import json
import shutil
from pathlib import PurePath

import pytest
from PIL import Image

from heatcount import Counter, open_dataset
from heatcount.sources.folders import pair_folder
from heatcount.sources.pairing import pair_files
from tests.support import TINY_MODEL, noise, polygons, write, write_image


def paired(*names):
    scenes = pair_files(map(PurePath, names)).scenes
    return [tuple(path and path.as_posix() for path in (scene.rgb, scene.thermal)) for scene in scenes]


@pytest.mark.parametrize(
    "names",
    [
        ("7_RGB.jpg", "7_T.jpg"),
        ("Straße_rgb.JPG", "Straße_t.npy"),
        ("7.jpg", "7_T.tiff"),
        ("visible.jpg", "thermal.jpg"),
        ("a/visible/train/7.jpg", "a/infrared/train/7.png"),
        ("RGB/7.jpg", "Infrared/7R.jpg"),
        ("DJI_0001_W.JPG", "DJI_0001_T.JPG"),
        ("DJI_20240101235959_0001_V.JPG", "DJI_20240102000000_0001_T.JPG"),
        ("DJI_20240101120001_0001_Z_point1.JPG", "DJI_20240101120000_0001_T_point1.JPG"),
    ],
)
def test_the_usual_conventions_pair(names):
    assert paired(*names) == [names]


def test_djis_wide_image_is_preferred_and_flights_stay_apart():
    zoom, wide, thermal, later = (
        f"DJI_2024010112{end}.JPG" for end in ("0000_0001_Z", "0001_0001_W", "0000_0001_T", "3000_0001_W")
    )
    assert paired(zoom, wide, thermal, later) == [(wide, thermal), (later, None)]
    pairing = pair_files(map(PurePath, (zoom, wide, thermal, later)))
    assert (list(pairing.unused), pairing.unpaired) == ([PurePath(zoom)], [PurePath(later)])


def test_a_messy_folder_is_counted_and_its_faults_are_listed(cli, pair_files, tmp_path):
    folder = tmp_path / "card"
    write_image(folder / "sub" / "lone.png", noise(channels=1))
    for name, source in (("=é_RGB.JPG", 0), ("=é_T.JPG", 1), ("half_T.jpg", 1)):
        shutil.copy(pair_files[source], folder / name)
    for name in ("broken_T.jpg", "Thumbs.db", "__MACOSX/x_T.jpg", "._half_RGB.jpg"):
        write(folder / name, "junk")
    regions = write(tmp_path / "r.json", json.dumps(polygons(count=[[0, 0], [64, 0], [64, 48], [0, 48]])))
    outputs = ["--csv", folder / "out.csv", "--jsonl", tmp_path / "out.jsonl", "--overlay", folder / "seen"]
    for _ in range(2):
        said = cli.ok("count", folder, *outputs, "--regions", regions, "--positions").err
    assert "Counted 3 of 4" in said and "alone: half_T.jpg" in said and "broken_T.jpg is not a readable" in said
    with (folder / "out.csv").open(encoding="utf-8-sig") as file:
        rows = {row["name"]: row for row in csv.DictReader(file)}
    assert list(rows) == ["'=é", "broken", "half", "sub/lone.png"]
    wanted = Counter().count(*pair_files, regions=regions)
    assert float(rows["'=é"]["count"]) == round(wanted.count, 3)
    assert float(rows["'=é"]["count in count"]) == round(wanted.regions["count"]["count"], 3)
    assert (rows["broken"]["count"], rows["half"]["warnings"], rows["sub/lone.png"]["rgb"]) == ("", "unpaired", "")
    first = json.loads((tmp_path / "out.jsonl").read_text().splitlines()[0])
    assert (first["name"], first["positions"]) == ("=é", wanted.positions().round(1).tolist())
    assert (folder / "seen" / "=é.png").is_file()
    assert cli.json("count", tmp_path / "card" / "sub", "--lone", "rgb")["results"][0]["rgb"] == "lone.png"


def test_a_card_of_visible_photos_is_called_unpaired_once(cli, tmp_path):
    for number in range(3):
        write_image(tmp_path / "card" / f"DJI_000{number}_W.JPG")
    said = cli.ok("count", tmp_path / "card", "--csv", tmp_path / "out.csv", "--model", TINY_MODEL).err
    assert said.count("counted alone") == 1
    assert "unpaired" not in said + (tmp_path / "out.csv").read_text(encoding="utf-8-sig")


def test_a_folder_with_nothing_to_count_fails_and_keeps_the_old_table(cli, tmp_path):
    table = write(tmp_path / "old.csv", "kept")
    assert "holds no image" in cli.error("count", tmp_path, "--csv", table)
    write(tmp_path / "a.jpg", "junk")
    assert "None of the images" in cli.error("count", tmp_path, "--csv", table)
    assert table.read_text() == "kept"


def test_djis_consecutive_numbers_pair_by_the_time_they_were_taken(tmp_path):
    seconds = {"11_W": 10, "12_T": 10, "13_T": 12, "14_W": 12, "15_Z": 12, "16_T": 30, "17_W": 40, "18_T": None}
    for name, second in seconds.items():
        exif = Image.Exif()
        if second:
            exif[306] = f"2026:10:03 21:40:{second}"
        write_image(tmp_path / f"DJI_00{name}.JPG", exif=exif)
    pairing = pair_folder(tmp_path)
    scenes = [[path.stem[6:] for path in scene.images] for scene in pairing.scenes]
    assert scenes == [["12_T", "11_W"], ["13_T", "14_W"], ["16_T"], ["17_W"], ["18_T"]]
    assert list(pairing.unused) == [PurePath("DJI_0015_Z.JPG")]
    assert sum(bool(each.rgb and each.thermal) for each in open_dataset(tmp_path).split("all")) == 2
    with_times = ("DJI_20240101120000_0001_V.JPG", "DJI_20240101120001_0002_T.JPG")
    assert paired(*with_times) == [with_times]


def test_a_nas_keeps_its_recycle_bins_and_snapshots_to_itself(tmp_path):
    for folder in ("#recycle", "#snapshot", "@Recycle", "@Recently-Snapshot", "~snapshot", "$Recycle.Bin", "#1 gate"):
        write_image(tmp_path / folder / "1.jpg")
    assert [scene.name for scene in pair_folder(tmp_path).scenes] == ["#1 gate/1.jpg"]


def test_a_heic_beside_its_exported_jpeg_is_the_same_frame(tmp_path):
    write_image(tmp_path / "IMG_1.JPG")
    write(tmp_path / "IMG_1.HEIC", "never opened")
    assert [scene.name for scene in pair_folder(tmp_path).scenes] == ["IMG_1.JPG"]
    assert [sample.rgb.name for sample in open_dataset(tmp_path).split("all")] == ["IMG_1.JPG"]
