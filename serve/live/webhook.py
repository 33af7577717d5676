"""Posting alerts to the site's webhook, signed as the Standard Webhooks specification says."""

import base64
import binascii
import hmac
import secrets
import sqlite3
import time
from collections import deque
from pathlib import Path
from threading import Event, Thread
from typing import NamedTuple

import httpx

from heatcount.errors import HeatcountError
from heatcount.serve.database import Database
from heatcount.serve.live.site import Endpoint
from heatcount.serve.live.status import AlertEvent, CameraStatus
from heatcount.serve.logs import log
from heatcount.serve.state_folder import stored_secret

_SECRET_PREFIX = "whsec_"
# All in seconds.
_TIMEOUT = 10
_FIRST_PAUSE = 1
_LONGEST_PAUSE = 60
_GIVE_UP_AFTER = 86400
# The receiver objects to this message itself, which must not hold up those behind it for long.
_REJECTIONS = ("status 400", "status 413", "status 422")
_MOST_REJECTIONS = 5


class _Message(NamedTuple):
    id: str
    queued: float
    """By `time.monotonic`, so that a leap of the clock drops no message."""
    body: str


class Webhook:
    """A `Listener`. Messages are stored until they are accepted, and are sent in order by a thread of their own."""

    def __init__(self, endpoint: Endpoint, database: Database, secret_file: Path) -> None:
        """Where the endpoint has no secret, one is made once and kept in `secret_file`."""
        self.failures = 0
        """Tries that have failed."""
        self._endpoint = endpoint
        self._database = database
        new_secret = _SECRET_PREFIX + base64.b64encode(secrets.token_bytes(32)).decode()
        self._key = signing_key(endpoint.secret or stored_secret(secret_file, new_secret))
        unsent = database.query("SELECT * FROM outbox ORDER BY rowid")
        self._outbox = deque(_Message(row["id"], time.monotonic(), row["body"]) for row in unsent)
        self._added = Event()
        self._stopping = Event()
        # A daemon, so that a slow receiver does not hold up the server's stop.
        self._thread = Thread(target=self._keep_sending, name="webhook", daemon=True)

    @property
    def waiting(self) -> int:
        """Messages that have not been accepted yet."""
        return len(self._outbox)

    def start(self) -> None:
        """Begin with what an earlier run left unsent."""
        self._thread.start()

    def close(self) -> None:
        """What is unsent stays stored."""
        self._stopping.set()
        self._added.set()
        if self._thread.is_alive():
            self._thread.join(0.5)

    def on_status(self, status: CameraStatus, is_new_state: bool) -> None:
        """Only alerts are posted."""

    def on_alert(self, event: AlertEvent) -> None:
        """Store it, to be sent."""
        message = _Message(f"{event.id}-{event.status}", time.monotonic(), event.model_dump_json())
        self._store("INSERT OR IGNORE INTO outbox VALUES (?, ?, ?)", message.id, time.time(), message.body)
        self._outbox.append(message)
        self._added.set()

    def _keep_sending(self) -> None:
        with self._endpoint.client(_TIMEOUT) as client:
            while not self._stopping.is_set():
                self._added.clear()
                if not self._outbox:
                    self._added.wait(1)
                elif self._deliver(client, self._outbox[0]):
                    self._store("DELETE FROM outbox WHERE id = ?", self._outbox.popleft().id)

    def _deliver(self, client: httpx.Client, message: _Message) -> bool:
        """Whether it is done with. If not, the server is stopping."""
        pause = _FIRST_PAUSE
        rejections = 0
        while failure := self._post(client, message):
            self.failures += 1
            rejections += failure in _REJECTIONS
            if rejections >= _MOST_REJECTIONS or time.monotonic() - message.queued >= _GIVE_UP_AFTER:
                log.error("The webhook never accepted an alert (%s). It is dropped: %s", failure, message.body)
                return True
            log.warning("The webhook failed (%s). The next try is in %d s.", failure, pause)
            if self._stopping.wait(pause):
                return False
            pause = min(2 * pause, _LONGEST_PAUSE)
        return True

    def _post(self, client: httpx.Client, message: _Message) -> str | None:
        """The cause of its failure, without the address, whose path is often a secret."""
        timestamp = str(int(time.time()))
        signature = hmac.digest(self._key, f"{message.id}.{timestamp}.{message.body}".encode(), "sha256")
        headers = {
            "content-type": "application/json",
            "webhook-id": message.id,
            "webhook-timestamp": timestamp,
            "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
        }
        try:
            # As a stream, so that the answer's body is never waited for.
            with client.stream("POST", self._endpoint.url, content=message.body, headers=headers) as answer:
                if answer.is_success:
                    return None
                return f"status {answer.status_code}"
        except httpx.HTTPError as error:
            return type(error).__name__

    def _store(self, sql: str, *values: object) -> None:
        try:
            self._database.query(sql, *values)
        except sqlite3.Error as error:
            log.error("The webhook's messages cannot be stored: %s. A restart may lose or repeat one.", error)


def signing_key(secret: str) -> bytes:
    """The bytes that a secret of the form `whsec_BASE64` stands for. Any other secret is its own text."""
    if not secret.startswith(_SECRET_PREFIX):
        return secret.encode()
    try:
        return base64.b64decode(f"{secret.removeprefix(_SECRET_PREFIX)}==")
    except (binascii.Error, ValueError):
        raise HeatcountError(f"The webhook's secret is not base64 after {_SECRET_PREFIX}. Copy it again.") from None
