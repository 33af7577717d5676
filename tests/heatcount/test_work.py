import pytest

from heatcount import HeatcountError
from heatcount.work import Work, stored_settings


def test_saved_work_equals_itself_and_names_each_change(tmp_path):
    Work({"range": (1, 2), "loss": {"sigma": 4, "weight": 1}, "seed": 0}).save(tmp_path / "work")
    stored = stored_settings(tmp_path / "work")
    assert Work({"seed": 0, "range": (1.0, 2.0), "loss": {"weight": 1, "sigma": 4}}).differences(stored) == []
    changed = Work({"range": (1, 2), "loss": {"sigma": 8, "weight": 1}, "crop": 64})
    with pytest.raises(HeatcountError, match=r"another loss\.sigma and crop and seed\. Start anew\."):
        changed.check_same(stored, tmp_path, "Start anew.")


def test_a_setting_that_came_later_is_compared_with_what_was_assumed_before():
    assert Work({"rotate": None}).differences({}) == []
    assert Work({"form": "published"}, assumed={"form": "published"}).differences({}) == []
    assert Work({"form": "adapted"}, assumed={"form": "published"}).differences({}) == ["form"]


@pytest.mark.parametrize(("text", "cause"), [("[", "damaged"), ('{"format_version": 2}', "Upgrade heatcount")])
def test_a_damaged_or_newer_record_is_refused(tmp_path, text, cause):
    (tmp_path / "work").write_text(text)
    with pytest.raises(HeatcountError, match=cause):
        stored_settings(tmp_path / "work")
