import base64
import hmac
from contextlib import contextmanager
from datetime import UTC, datetime

import pytest

from heatcount.serve.live.site import Endpoint
from heatcount.serve.live.status import AlertEvent
from heatcount.serve.live.store import open_database
from heatcount.serve.live.webhook import Webhook
from tests.live_support import Receiver, until


@pytest.fixture
def receiver():
    with Receiver().listening() as receiver:
        yield receiver


@contextmanager
def running(folder, receiver, secret=None):
    database = open_database(folder / "cameras.sqlite")
    webhook = Webhook(Endpoint(receiver.url, secret), database, folder / "secret")
    webhook.start()
    try:
        yield webhook
    finally:
        webhook.close()
        database.close()


def event(status):
    now = datetime.now(UTC)
    return AlertEvent(
        id="a1", kind="down", since=now, time=now, message="é", camera="gate", status=status, state="live"
    )


@pytest.mark.parametrize("secret", [None, "plain words"])
def test_a_message_is_signed_and_retried_under_one_id(tmp_path, receiver, secret):
    receiver.status = 503
    with running(tmp_path, receiver, secret) as webhook:
        webhook.on_alert(event("raised"))
        until(lambda: receiver.requests)
        receiver.status = 200
        until(lambda: webhook.waiting == 0)
    if secret:
        key = secret.encode()
    else:
        key = base64.b64decode((tmp_path / "secret").read_text().removeprefix("whsec_"))
        assert (tmp_path / "secret").stat().st_mode & 0o077 == 0
    assert len(receiver.requests) >= 2 and len(receiver.accepted()) == 1
    for headers, body, _ in receiver.requests:
        signed = f"a1-raised.{headers['webhook-timestamp']}.".encode() + body
        assert headers["webhook-id"] == "a1-raised"
        assert headers["webhook-signature"] == f"v1,{base64.b64encode(hmac.digest(key, signed, 'sha256')).decode()}"


def test_messages_outlive_a_receiver_that_hangs_and_a_restart_and_keep_their_order(tmp_path, receiver):
    receiver.status = None
    with running(tmp_path, receiver) as webhook:
        webhook.on_alert(event("raised"))
        until(lambda: receiver.requests)
        webhook.on_alert(event("cleared"))
    receiver.status = 200
    with running(tmp_path, receiver) as webhook:
        until(lambda: webhook.waiting == 0)
    assert [each["status"] for each in receiver.accepted()] == ["raised", "cleared"]
