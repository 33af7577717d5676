"""Posting alerts to the site's webhook, signed as the Standard Webhooks specification says."""

import base64
import binascii
import hmac
import secrets
import sqlite3
import time
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from pathlib import Path
from threading import Event, Lock, Thread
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
_LONGEST_RETRY_AFTER = 3600
_GIVE_UP_AFTER = 86400
_GONE = 410
# The receiver takes no message just now, whichever it is.
_BUSY = (408, 429, 502, 503, 504)
# The receiver objects to this message itself.
_REJECTIONS = (400, 413, 422)
_MOST_REFUSALS = 5


@dataclass(eq=False)
class _Message:
    id: str
    body: str
    subject: tuple[object, ...]
    """The limit or the fault that it is about. One subject's messages must never arrive out of order."""
    queued: float
    """By `time.monotonic`, so that a leap of the clock drops no message."""
    refusals: int = 0

    @classmethod
    def of(cls, id: str, body: str) -> "_Message":
        event = AlertEvent.model_validate_json(body)
        subject = (event.camera, event.kind, event.region_id or event.region, event.above, event.unit)
        return cls(id, body, subject, time.monotonic())


class _Failure(NamedTuple):
    cause: str
    """Without the address, whose path is often a secret."""
    status: int | None = None
    retry_after: float = 0
    """In seconds."""

    @property
    def is_outage(self) -> bool:
        return self.status is None or self.status in _BUSY or self.retry_after > 0


class Webhook:
    """A `Listener`. Messages are stored until they are accepted, and are sent by a thread of their own."""

    def __init__(self, endpoint: Endpoint, database: Database, secret_file: Path) -> None:
        """Where the endpoint has no secret, one is made once and kept in `secret_file`."""
        self.failures = 0
        """Tries that have failed."""
        self.dropped = 0
        """Messages that were given up."""
        self.problem: str | None = None
        """Why alerts are not arriving, until all that wait have been accepted."""
        self._endpoint = endpoint
        self._database = database
        new_secret = _SECRET_PREFIX + base64.b64encode(secrets.token_bytes(32)).decode()
        self._key = signing_key(endpoint.secret or stored_secret(secret_file, new_secret))
        unsent = database.query("SELECT * FROM outbox ORDER BY rowid")
        self._outbox = [_Message.of(row["id"], row["body"]) for row in unsent]
        self._outbox_lock = Lock()
        self._is_gone = False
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
        message = _Message.of(f"{event.id}-{event.status}", event.model_dump_json())
        self._store("INSERT OR IGNORE INTO outbox VALUES (?, ?, ?)", message.id, time.time(), message.body)
        with self._outbox_lock:
            self._outbox.append(message)
        self._added.set()

    def _keep_sending(self) -> None:
        pause: float = _FIRST_PAUSE
        while not self._stopping.is_set():
            self._added.clear()
            failure = None if self._is_gone else self._send_round()
            for message in self._waiting_messages():
                if time.monotonic() - message.queued >= _GIVE_UP_AFTER:
                    self._drop(message, "a day has passed")
            if failure is None:
                pause = _FIRST_PAUSE
                self._added.wait(1)
                continue
            seconds = max(pause, failure.retry_after)
            log.warning("The webhook failed (%s). The next try is in %d s.", failure.cause, seconds)
            # A new message may fare better than a refused one, but not with a receiver that takes none.
            (self._stopping if failure.is_outage else self._added).wait(seconds)
            pause = min(2 * pause, _LONGEST_PAUSE)

    def _send_round(self) -> _Failure | None:
        """Try each waiting message once, oldest first. The last failure, if there was one."""
        last_failure = None
        refused: list[_Message] = []
        for message in self._waiting_messages():
            earlier = [each for each in refused if each.subject == message.subject]
            if self._stopping.is_set() or any(each.refusals < _MOST_REFUSALS for each in earlier):
                continue
            failure = self._post(message)
            if failure is None:
                self.problem = self.problem if last_failure else None
                self._remove(message)
                for outdated in earlier:
                    refused.remove(outdated)
                    self._drop(outdated, "a later one about the same was accepted")
                continue
            self.failures += 1
            if failure.status == _GONE:
                self._is_gone = True
                self.problem = "The webhook answered 410 Gone, so no more is sent. Change its address, and restart."
                log.error(self.problem)
                return None
            last_failure = failure
            self.problem = f"The webhook is failing ({failure.cause}), so alerts may not arrive."
            if failure.is_outage:
                break
            message.refusals += 1
            if failure.status in _REJECTIONS and message.refusals >= _MOST_REFUSALS:
                self._drop(message, failure.cause)
            else:
                refused.append(message)
        return last_failure

    def _waiting_messages(self) -> list[_Message]:
        with self._outbox_lock:
            return list(self._outbox)

    def _drop(self, message: _Message, cause: str) -> None:
        log.error("The webhook never accepted an alert (%s). It is dropped: %s", cause, message.body)
        self.dropped += 1
        self._remove(message)

    def _remove(self, message: _Message) -> None:
        self._store("DELETE FROM outbox WHERE id = ?", message.id)
        with self._outbox_lock:
            self._outbox.remove(message)

    def _post(self, message: _Message) -> _Failure | None:
        timestamp = str(int(time.time()))
        signature = hmac.digest(self._key, f"{message.id}.{timestamp}.{message.body}".encode(), "sha256")
        headers = {
            "content-type": "application/json",
            "webhook-id": message.id,
            "webhook-timestamp": timestamp,
            "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
        }
        try:
            with (
                self._endpoint.client(_TIMEOUT) as client,
                # As a stream, so that the answer's body is never waited for.
                client.stream("POST", self._endpoint.url, content=message.body, headers=headers) as answer,
            ):
                if answer.is_success:
                    return None
                return _Failure(f"status {answer.status_code}", answer.status_code, _retry_after(answer))
        except HeatcountError as error:
            return _Failure(str(error).rstrip("."))
        except Exception as error:
            # A proxy's library has errors of its own, and none may end the thread.
            return _Failure(type(error).__name__)

    def _store(self, sql: str, *values: object) -> None:
        try:
            self._database.query(sql, *values)
        except sqlite3.Error as error:
            log.error("The webhook's messages cannot be stored: %s. A restart may lose or repeat one.", error)


def _retry_after(answer: httpx.Response) -> float:
    """The seconds that it asks to be left alone, as a number or until a date. 0 if it does not."""
    text = answer.headers.get("retry-after", "").strip()
    seconds = 0.0
    with suppress(ValueError, OverflowError):
        seconds = int(text) if text.isdecimal() else parsedate_to_datetime(text).timestamp() - time.time()
    return min(max(seconds, 0), _LONGEST_RETRY_AFTER)


def signing_key(secret: str) -> bytes:
    """The bytes that a secret of the form `whsec_BASE64` stands for. Any other secret is its own text."""
    if not secret.startswith(_SECRET_PREFIX):
        return secret.encode()
    try:
        return base64.b64decode(f"{secret.removeprefix(_SECRET_PREFIX)}==")
    except (binascii.Error, ValueError):
        raise HeatcountError(f"The webhook's secret is not base64 after {_SECRET_PREFIX}. Copy it again.") from None
