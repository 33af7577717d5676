from fractions import Fraction

import pytest

from heatcount import HeatcountError, open_dataset
from heatcount.splits import choose_labeled, fingerprint, parse_ratio, split_by_list
from tests.support import rgbtcc_sample, write


def empty_files(folder, patterns, ids):
    """Splitting opens no file, so empty ones stand for a whole data set."""
    for name in ids:
        for pattern in patterns:
            write(folder / pattern.format(name), "")
    return folder


@pytest.fixture(scope="module")
def raw_dronergbt(tmp_path_factory):
    patterns = ["Train/RGB/{}.jpg", "Train/Infrared/{}R.jpg", "Train/GT_/{}R.xml"]
    return empty_files(tmp_path_factory.mktemp("drone"), patterns, range(1, 1808))


@pytest.mark.parametrize(
    ("percent", "size", "first", "digest"),
    [
        (5, 90, ["1000", "1019", "1037"], "dcfce2c7f628727b"),
        (10, 180, ["1000", "100", "1019"], "f3f3830db662aa49"),
        (40, 722, ["1000", "1002", "1005"], "f055bbe0b0954065"),
    ],
)
def test_dronergbt_from_its_raw_names(cli, raw_dronergbt, percent, size, first, digest):
    split = cli.json("split", raw_dronergbt, "--labeled", f"{percent}%")
    assert (len(split["labeled"]), split["labeled"][:3], fingerprint(split["labeled"])) == (size, first, digest)
    assert sorted(map(int, split["labeled"] + split["unlabeled"])) == list(range(1, 1808))
    assert split["published"]["matches"] is True


@pytest.mark.slow_except("rgbtcc")
@pytest.mark.parametrize("name", ["rgbtcc", "drone"])
def test_all_six_published_lists(cli, real_data, tmp_path, name):
    lists = real_data("published-splits")
    ids = [line.removesuffix("_RGB.jpg") for line in (lists / f"{name}-100.txt").read_text().split()]
    data = empty_files(tmp_path / "data", ["train/{}_RGB.jpg", "train/{}_T.jpg", "train/{}_GT.npy"], ids)
    for percent in (5, 10, 40):
        assert (
            "matches the published" in cli.ok("split", data, "--labeled", f"{percent}%", "--out", tmp_path / "list").out
        )
        assert (tmp_path / "list").read_text().split() == (lists / f"{name}-{percent}.txt").read_text().split()
    assert cli.json("split", data, "--labeled", "20%")["published"]["matches"] is None
    for path in data.glob(f"train/{ids[3]}_*"):
        path.unlink()
    assert "does NOT match" in cli.ok("split", data, "--labeled", "5%").out


def test_any_ratio_is_exact():
    assert parse_ratio("2.5 %") == parse_ratio(0.025) == parse_ratio("1/40") == Fraction(1, 40)
    assert len(choose_labeled(map(str, range(100)), parse_ratio("29%"))) == 29
    assert choose_labeled("edcbafg", parse_ratio("50%")) == ["a", "c", "e"]


@pytest.mark.parametrize("text", ["0%", "5", "101%", "-1%", "2,5%", "half", "1/0", ""])
def test_other_ratios_are_refused(text):
    with pytest.raises(HeatcountError, match="like 5%"):
        parse_ratio(text)


def test_an_image_without_a_label_file_stays_unlabelled(cli, tmp_path):
    for name, points in (("a", []), ("b", []), ("c", None), ("d", [])):
        rgbtcc_sample(tmp_path, name, points)
    split = cli.json("split", tmp_path, "--labeled", "50%")
    assert (split["labeled"], split["unlabeled"], split["missing_labels"]) == (["a"], ["b", "c", "d"], ["c"])
    assert split["published"]["dataset"] is None
    assert "less than one" in cli.error("split", tmp_path, "--labeled", "5%")


def test_a_list_may_hold_ids_or_file_names(tmp_path):
    for name in "abcd":
        rgbtcc_sample(tmp_path / "data", name, [])
    datasets = [open_dataset(tmp_path / "data")]
    (split,) = split_by_list(datasets, write(tmp_path / "list", "\ufeffa\r\n\r\n# note\r\n b_RGB.jpg \r\nx\\d_T.jpg"))
    assert [sample.id for sample in split.labeled] == ["a", "b", "d"]
    assert [sample.labeled for sample in split.unlabeled] == [False]
    with pytest.raises(HeatcountError, match="line 2: 'z'"):
        split_by_list(datasets, write(tmp_path / "list", "a\nz\n"))
