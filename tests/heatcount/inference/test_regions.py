import json

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from heatcount import HeatcountError
from heatcount.inference.coverage import covered_shares, sums_inside
from heatcount.inference.region_counts import count_regions, without_ignored
from heatcount.inference.regions import read_regions
from tests.support import polygons, write

SQUARE = [[0, 0], [8, 0], [8, 8], [0, 8], [0, 0]]


def counts(record, density, size):
    return count_regions(read_regions(record), np.array(density, np.float32), size)[0]


def comb(teeth):
    return [[500 * step / (2 * teeth), 10 if step % 2 else 490] for step in range(2 * teeth + 1)] + [
        [500, 500],
        [0, 500],
    ]


def ignoring(record, *names):
    for feature in record["features"]:
        feature["properties"]["ignore"] = feature["properties"]["name"] in names
    return record


def box(left, top, right, bottom):
    return [[left, top], [right, top], [right, bottom], [left, bottom]]


@given(st.lists(st.tuples(st.integers(-30, 130), st.integers(-30, 100)), min_size=3, max_size=8, unique=True))
def test_shares_are_those_of_intersecting_each_cell(corners):
    shape = shapely.MultiPoint(corners).convex_hull.buffer(1, quad_segs=1) - shapely.box(40, 30, 55, 41)
    cells = [[shapely.box(x, y, x + 10, y + 15) for x in range(0, 100, 10)] for y in range(0, 75, 15)]
    expected = shapely.area(shapely.intersection(shape, cells)) / 150
    values = np.random.default_rng(0).random((5, 10))
    assert covered_shares(shape, (5, 10), (100, 75)) == pytest.approx(expected, abs=1e-8)
    assert sums_inside([shape], values, (100, 75)) == pytest.approx([(expected * values).sum()], abs=1e-8)


def test_an_ignored_area_leaves_a_regions_people_and_its_square_metres():
    # One person in each 100 square pixels. Two overlapping areas hide 25 of the region's 60 columns.
    record = polygons(a=box(3, 3, 63, 43), b=box(3, 0, 21, 50), c=box(15, 0, 28, 50), hidden=box(5, 5, 9, 9))
    for feature in record["features"]:
        feature["properties"]["area_m2"] = 12
    regions = read_regions(ignoring(record, "b", "c"))
    density = without_ignored(regions, np.ones((5, 10), np.float32), (100, 50))
    assert density.sum() == pytest.approx(50 - 12.5)
    found = count_regions(regions, density, (100, 50))[0]
    assert found["a"] == pytest.approx({"count": 14, "per_m2": 2})
    assert found["hidden"] == {"count": 0, "per_m2": 0}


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
        (
            polygons(a=[[0, 0], [8, 8], [8, 0], [0, 8]]),
            "The outline of 'a' crosses itself near x 4, y 4. Move a corner",
        ),
        (polygons(a=[[0, 0], [8, 8], [0, 0]]), "encloses nothing"),
        (polygons(a=[[0, 0], [8, float("nan")], [8, 0]]), "coordinates"),
        (polygons(**{"": SQUARE}), "properties.name"),
        (polygons(a=SQUARE * 3000), "10000 vertices"),
        (polygons(**{"x" * 201: SQUARE}), "limit of 200 characters"),
        (ignoring(polygons(a=comb(100), b=[corner[::-1] for corner in comb(100)]), "a", "b"), "too tangled"),
        (ignoring(polygons(a=comb(100), b=[corner[::-1] for corner in comb(100)]), "b"), "too tangled"),
        (ignoring(polygons(a=comb(500), **{str(n): box(-n, -n, 600, 600) for n in range(1, 60)}), "a"), "too tangled"),
        (polygons(a=[[x + y, y] for x, y in comb(1000)]), "too tangled"),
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
