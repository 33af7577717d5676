import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from heatcount import HeatcountError
from heatcount.inference.regions import count_regions, read_regions
from tests.support import polygons, write

SQUARE = [[0, 0], [8, 0], [8, 8], [0, 8], [0, 0]]


def counts(record, density, size):
    return count_regions(read_regions(record), np.array(density, np.float32), size)[0]


def test_a_crossed_cell_is_shared_by_area():
    # The triangle holds all of the first cell, half of the next two and none of the last.
    assert counts(polygons(a=[[0, 0], [16, 0], [0, 16]]), [[1, 2], [4, 8]], (16, 16)) == {"a": {"count": 4}}


def test_holes_are_left_out_and_an_area_gives_people_per_square_metre():
    (feature,) = polygons(a=SQUARE)["features"]
    feature["geometry"]["coordinates"].append([[2, 2], [6, 2], [6, 6], [2, 6]])
    feature["properties"]["area_m2"] = 2
    assert counts(feature, [[8]], (8, 8)) == {"a": {"count": 6, "per_m2": 3}}


@given(st.floats(1, 99), st.floats(1, 99))
def test_two_halves_sum_to_the_whole(top, bottom):
    density = np.random.default_rng(0).random((10, 13))
    cut = [[top, 0], [bottom, 75]]
    found = counts(polygons(a=[[0, 0], *cut, [0, 75]], b=[[100, 0], *cut, [100, 75]]), density, (100, 75))
    assert found["a"]["count"] + found["b"]["count"] == pytest.approx(density.sum())


@pytest.mark.parametrize("ring", [[[0, 0], [1, 0], [1, 1]], [[90, 0], [900, 0], [900, 900]]])
def test_a_region_in_other_units_is_warned_of(ring):
    (warning,) = count_regions(read_regions(polygons(a=ring)), np.ones((8, 8), np.float32), (100, 75))[1]
    assert warning.code == "region_outside"


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        (b"{", "not GeoJSON"),
        (b"[]", "FeatureCollection"),
        ({"features": polygons(a=SQUARE)["features"] * 2}, "two regions named 'a'"),
        (polygons(a=[[0, 0], [8, 8], [8, 0], [0, 8]]), "Self-intersection"),
        (polygons(a=[[0, 0], [8, 8], [0, 0]]), "not a simple polygon"),
        (polygons(a=[[0, 0], [8, float("nan")], [8, 0]]), "coordinates"),
        (polygons(**{"": SQUARE}), "properties.name"),
        (polygons(a=SQUARE * 3000), "10000 vertices"),
    ],
)
def test_bad_regions_are_explained(record, cause):
    with pytest.raises(HeatcountError, match=cause):
        read_regions(record)


def test_the_command_counts_in_a_files_regions(cli, pair_files, tmp_path):
    record = polygons(Straße=[[0, 0], [128, 0], [128, 96], [0, 96]])
    path = write(tmp_path / "regions.geojson", json.dumps(record, ensure_ascii=False).encode("utf-8-sig"))
    result = cli.json("count", "--thermal", pair_files[1], "--regions", path)
    assert result["regions"] == {"Straße": {"count": pytest.approx(result["count"])}}
