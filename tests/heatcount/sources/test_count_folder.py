import csv
import json
import shutil
from pathlib import PurePath

import pytest

from heatcount import Counter
from heatcount.sources.pairing import pair_files
from tests.support import noise, polygons, write, write_image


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


def test_a_folder_with_nothing_to_count_fails_and_keeps_the_old_table(cli, tmp_path):
    table = write(tmp_path / "old.csv", "kept")
    assert "holds no image" in cli.error("count", tmp_path, "--csv", table)
    write(tmp_path / "a.jpg", "junk")
    assert "None of the images" in cli.error("count", tmp_path, "--csv", table)
    assert table.read_text() == "kept"
