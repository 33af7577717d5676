import json
import shutil
from datetime import UTC, datetime

import pytest

from heatcount import Counter
from heatcount.serve.live.history import History
from heatcount.serve.live.site import read_site
from heatcount.serve.live.site_schema import Retention
from heatcount.serve.live.status import AlertEvent, CameraStatus
from heatcount.serve.live.store import open_database
from heatcount.serve.service import Service
from tests.live_support import Receiver, until
from tests.support import ROOT, TINY_MODEL, write

ALL_TIME = (0, 2**33)


def test_the_peak_is_the_highest_steady_count_also_over_a_restart(tmp_path):
    database = open_database(tmp_path / "cameras.sqlite")
    now = datetime.now(UTC)
    limit = {"id": "a1", "kind": "limit", "above": 40, "unit": "people", "since": now, "message": "Over."}
    raised = AlertEvent(**limit, camera="gate", status="raised", time=now, state="live", value=41)
    for events, counts in (([raised], [47, 43]), ([], [44])):
        history = History(database, Retention())
        for event in events:
            history.on_alert(event)
        for count in counts:
            status = CameraStatus(name="gate", state="live", time=now, count=99, steady=count, alerts=[limit], every=1)
            history.on_status(status, False)
        history.flush()
    assert [row["peak"] for row in history.alert_log.newest(None, *ALL_TIME, 9)] == [47]
    database.close()


def test_version_1s_raised_alert_is_logged_and_is_cleared_if_its_camera_has_left_meanwhile(tmp_path, clips):
    folder = shutil.copytree(ROOT / "tests/released/27b0e17/state/live", tmp_path / "live")
    with Receiver().listening() as receiver:
        site = {"cameras": {"other": {"rgb": str(clips["rgb"])}}, "webhook": receiver.url}
        service = Service({"default": Counter(TINY_MODEL, runtime="onnxruntime", threads=1)})
        service.open_site(read_site(write(tmp_path / "site.yaml", json.dumps(site))), folder)
        log = service.live.history.alert_log
        (alert,) = log.newest("gate", *ALL_TIME, 9)
        assert (alert["id"], alert["region"], alert["above"], alert["end"]) == ("5c466f10102ffef3", "hall", 0.01, None)
        assert alert["start"] == pytest.approx(datetime.fromisoformat("2027-01-01T02:02:58.358Z").timestamp(), abs=1e-3)
        service.start()
        try:
            (cleared,) = until(lambda: receiver.accepted(id=alert["id"], status="cleared"))
            assert cleared["message"] == "gate was removed from the site."
            until(lambda: log.newest("gate", *ALL_TIME, 9)[0]["end"])
        finally:
            service.close()
