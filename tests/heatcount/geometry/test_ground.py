import json

import cv2
import numpy as np
import pytest
import shapely

from heatcount.errors import HeatcountError
from heatcount.geometry.crowding import densest
from heatcount.geometry.ground import Ground
from heatcount.inference.region_counts import check_on_ground, count_regions, without_ignored
from heatcount.inference.regions import read_drawing, read_regions
from heatcount.reporting.view_from_above import view_from_above
from tests.known_scenes import HEAD_M, KnownCamera, feature

CAMERAS = {
    "wall": KnownCamera((0, 0, 6), (0, 12)),
    "low, with the horizon in view": KnownCamera((0, 0, 3.5), (0, 14), focal_length=500),
    "turned and rolled": KnownCamera((0, 0, 9), (10, -8), roll=7),
    "long lens": KnownCamera((0, 0, 20), (-30, 35), focal_length=2200),
    "drone": KnownCamera((0, 0, 40), (5, 25), focal_length=900),
    "straight down": KnownCamera((0, 0, 25), (0, 0)),
}
SQUARE = np.array([[-3, -3], [3, -3], [3, 3], [-3, 3]], float)
WALL = CAMERAS["wall"]
WALL_GROUND = Ground.read(WALL.angles).in_frame(WALL.size)


def lattice(middle, side, people):
    steps = (np.arange(people) + 0.5) / people * side - side / 2
    return np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2) + middle


@pytest.mark.parametrize("form", ["points", "angles"])
@pytest.mark.parametrize("camera", CAMERAS.values(), ids=CAMERAS)
def test_places_and_areas_are_those_of_the_known_scene(camera, form):
    square = SQUARE + camera.target
    given = camera.clicked(square) if form == "points" else camera.angles
    ground = Ground.read(given).in_frame(camera.size)
    people = lattice(camera.target, 6, 4)
    places = ground.people_places(camera.pixels(people, HEAD_M))
    assert np.linalg.norm(places - people, axis=1).max() < (0.5 if form == "points" else 1e-6)
    # Through a long lens, a small square has little perspective to show the height by.
    assert bool(ground.doubt) == (form == "points" and camera is CAMERAS["long lens"])
    # Others stand just outside the square, where the heads of some are inside it on the picture.
    outside = np.array([[0, -4], [0, 4.5], [4, 0], [-4, 0]]) + camera.target
    regions = read_regions(feature("square", "Polygon", camera.pixels(square)))
    counts, warnings = count_regions(regions, camera.density([*people, *outside], 2), camera.size, ground)
    assert counts["square"] == pytest.approx({"count": 16, "area_m2": 36, "per_m2": 16 / 36}, rel=0.05)
    assert not warnings


def test_a_national_grid_and_mirrored_axes_give_the_same_places():
    square = SQUARE + WALL.target
    head = WALL.pixels([1, 13], HEAD_M)
    for scale, origin in (((1, 1), (500_000, 5_400_000)), ((1, -1), (0, 0))):
        points = np.hstack([WALL.pixels(square), square * scale + origin])
        ground = Ground.read({"points": points.tolist()}).in_frame(WALL.size)
        assert ground.people_places(head)[0] == pytest.approx(np.multiply([1, 13], scale) + origin, abs=0.05)


def test_a_ground_follows_the_resolution_and_is_stored_as_it_was_read():
    given = WALL.clicked(SQUARE + WALL.target)
    ground = Ground.read(given | {"frame_width": 640, "frame_height": 480})
    assert ground.in_frame((320, 240)).floor_places([160, 120]) == pytest.approx(WALL.target, abs=0.05)
    assert ground.as_json()["format_version"] == 1
    assert Ground.read(json.dumps(ground.as_json()).encode("utf-8-sig")) == ground
    assert "stretched" in ground.in_frame((640, 360)).doubt
    assert "reach outside" in Ground.read(given).in_frame((320, 240)).doubt


def test_a_ceiling_camera_is_doubted_until_its_height_is_given():
    camera = KnownCamera((0, 0, 5), (0, 0), focal_length=350)
    given = camera.clicked(SQUARE)
    assert "Add height_m" in Ground.read(given).in_frame(camera.size).doubt
    ground = Ground.read(given | {"height_m": 5}).in_frame(camera.size)
    assert ground.doubt is None
    assert ground.people_places(camera.pixels([2, 1.5], HEAD_M))[0] == pytest.approx([2, 1.5], abs=0.05)


def test_a_wrong_point_shows_in_the_misfits():
    given = WALL.clicked(lattice(WALL.target, 12, 3))
    assert max(Ground.read(given).misfits_m()) < 0.05
    given["points"][4][3] += 0.9
    ground = Ground.read(given)
    assert np.argmax(ground.misfits_m()) == 4
    assert "point 5" in ground.in_frame(WALL.size).doubt


GOOD = WALL.clicked(SQUARE + WALL.target)["points"]


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"points": GOOD[:3]}, "it has 3 points"),
        ({"points": [*GOOD[:3], GOOD[0]]}, "at the same place"),
        (WALL.clicked([[0, 9], [0, 11], [0, 14], [3, 12]]), "on one line in the picture"),
        ({"points": [[*point[:2], index, 2 * index] for index, point in enumerate(GOOD)]}, "on one line on the ground"),
        ({"points": [GOOD[0][:2] + GOOD[1][2:], GOOD[1][:2] + GOOD[0][2:], *GOOD[2:]]}, "horizon between the points"),
        ({"points": [*GOOD, [320, 240, 2, 10], [300, 300, 0, 11]]}, "no level ground fits"),
        ({"points": [[x, y, east / 10, north / 10] for x, y, east, north in GOOD]}, "camera 0.6 m high"),
        ({"points": [[1, 2, 3]] * 4}, "east_m, north_m"),
        ({"points": [[float("nan"), 2, 3, 4]] * 4}, "points.0.0"),
        ({"points": GOOD, "tilt": 30}, "either the points"),
        ({"height_m": 5, "tilt": 30}, "lacks field_of_view"),
        (WALL.angles | {"height_m": 1.7}, "not clearly above the heads"),
        (WALL.angles | {"tilt": -90}, "looks up"),
        (WALL.angles | {"format_version": 2, "lens": "new"}, "Upgrade heatcount"),
        (b"x,y,east,north", "not JSON"),
        (b"[]", "is not a ground"),
    ],
)
def test_a_ground_that_cannot_be_used_is_refused_with_its_cause(given, cause):
    with pytest.raises(HeatcountError, match=cause):
        Ground.read(given).in_frame(WALL.size)


def test_the_horizon_inside_a_region_or_a_line_is_refused():
    camera = CAMERAS["low, with the horizon in view"]
    ground = Ground.read(camera.angles).in_frame(camera.size)
    assert ground.frame_area_m2 is None
    for kind, subject in (("Polygon", "region"), ("LineString", "line")):
        with pytest.raises(HeatcountError, match=f"The {subject} 'far' reaches above the ground's horizon"):
            check_on_ground(read_drawing(feature("far", kind, [[0, 50], [600, 50], [300, 400]])), ground)
    sky = feature("sky", "Polygon", [[0, 0], [640, 0], [640, 100]], ignore=True)
    check_on_ground(read_drawing(sky), ground)


def test_people_per_m2_leave_out_the_ground_whose_heads_are_not_seen():
    camera = KnownCamera((0, 0, 8), (0, 0), focal_length=320)
    ground = Ground.read(camera.angles).in_frame(camera.size)
    # The floor is 16 by 12 m. Heads are seen over 12.8 by 9.6 m of it, and half of those are ignored.
    whole = feature("all", "Polygon", [[0, 0], [640, 0], [640, 480], [0, 480]])
    left = feature("left", "Polygon", [[0, 0], [320, 0], [320, 480], [0, 480]], ignore=True)
    regions = read_regions({"features": [whole, left]})
    density = without_ignored(regions, np.full((60, 80), 2 * 12.8 * 9.6 / 4800, np.float32), camera.size)
    counts, _ = count_regions(regions, density, camera.size, ground)
    assert counts["all"] == pytest.approx({"count": 12.8 * 9.6, "area_m2": 192, "per_m2": 2})
    assert ground.frame_area_m2 == pytest.approx(192)


@pytest.mark.parametrize("camera", CAMERAS.values(), ids=CAMERAS)
def test_the_densest_place_is_the_crush_and_not_the_average(camera):
    middle = np.add(camera.target, (1, -1))
    # A sunflower's seeds fill a disc evenly: 40 people on 10 m².
    turns = np.arange(40) * np.pi * (3 - np.sqrt(5))
    radii = np.sqrt((np.arange(40) + 0.5) / 40 * 10 / np.pi)
    crush = middle + radii[:, None] * np.column_stack([np.cos(turns), np.sin(turns)])
    others = [place for place in lattice(camera.target, 8, 4) if np.linalg.norm(place - middle) > 2.5]
    found = densest(camera.density([*crush, *others], 2), Ground.read(camera.angles).in_frame(camera.size))
    assert found["per_m2"] == pytest.approx(4, rel=0.1)
    assert np.hypot(found["east_m"] - middle[0], found["north_m"] - middle[1]) < 0.5
    assert [found["x"], found["y"]] == pytest.approx(camera.pixels(middle, HEAD_M)[0], abs=6)


@pytest.mark.parametrize("height", [2.5, 10, 200])
def test_an_even_crowd_has_its_own_density_at_any_scale(height):
    ground = Ground.read(KnownCamera((0, 0, height), (0, 0)).angles).in_frame((640, 480))
    cell_m2 = (8 / 600 * (height - HEAD_M)) ** 2
    assert densest(np.full((60, 80), 3 * cell_m2, np.float32), ground)["per_m2"] == pytest.approx(3, rel=0.05)


def test_nobody_has_no_densest_place():
    found = densest(np.zeros((60, 80), np.float32), WALL_GROUND)
    assert (found["per_m2"], found["x"]) == (0, None)


def test_the_grids_lines_are_whole_metres_inside_the_frame():
    grid = WALL_GROUND.grid()
    ends = np.array(grid["lines"])
    assert shapely.box(-0.1, -0.1, 640.1, 480.1).contains(shapely.multipoints(ends.reshape(-1, 2)))
    crossing = shapely.Point(WALL.pixels([2, 10])[0])
    assert grid["step_m"] == 1
    assert sum(crossing.distance(shapely.LineString(line)) < 0.2 for line in ends) == 2


def test_a_square_on_the_floor_is_square_from_above_with_north_up():
    frame = np.zeros((480, 640, 3), np.uint8)
    for middle, colour in (((-4, 20), (255, 0, 255)), ((3, 10), (0, 255, 0))):
        cv2.fillPoly(frame, [WALL.pixels(SQUARE / 2 + middle).round().astype(np.int32)], colour)
    picture = view_from_above(frame, np.zeros((60, 80), np.float32), WALL_GROUND)
    far = cv2.boundingRect(cv2.inRange(picture, (128, 0, 128), (255, 0, 255)))
    near = cv2.boundingRect(cv2.inRange(picture, (0, 128, 0), (0, 255, 0)))
    side = near[2]
    assert [*far[2:], near[3]] == pytest.approx([side] * 3, rel=0.07)
    assert np.subtract(near[:2], far[:2]) / side * 3 == pytest.approx([7, 10], abs=0.5)
