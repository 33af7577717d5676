"""The key that a server makes for itself, and browsers' logins. Both outlast a restart."""

import hmac
import json
import secrets
from contextlib import suppress
from pathlib import Path

from heatcount.console import notify
from heatcount.errors import HeatcountError
from heatcount.files import check_format_version, write_json
from heatcount.serve.logs import log
from heatcount.serve.state_folder import stored_secret

FORMAT_VERSION = 1
LOGIN_SECONDS = 400 * 86_400
"""The longest that browsers keep a cookie."""

_MOST_LOGINS = 1000


def stored_key(path: Path) -> str:
    """The key in that file, which is made if there is none."""
    try:
        return stored_secret(path, secrets.token_urlsafe())
    except OSError as error:
        raise HeatcountError(
            f"Other machines can reach this server, so it needs a key, and {path} cannot hold one: {error.strerror}. "
            "Set HEATCOUNT_API_KEY, or change --state-dir."
        ) from error


class Logins:
    """A login is a random token in a cookie. Only its digest under the key is kept, so a new key ends them all."""

    def __init__(self, key: str, path: Path | None = None) -> None:
        """Without a file to keep them in, they end with the server."""
        self._key = key.encode()
        self._path = path
        self._digests: list[str] = []
        self.cookie = f"heatcount-{secrets.token_hex(4)}"
        """Its name. Cookies ignore ports, so two servers on one host need different ones."""
        if path and path.exists():
            try:
                record = json.loads(path.read_bytes())
                check_format_version(record["format_version"], FORMAT_VERSION, path)
                self.cookie = record["cookie"]
                self._digests = record["digests"]
            except (ValueError, KeyError, TypeError):
                notify(f"{path} is damaged, so everyone must log in again.")

    def __contains__(self, token: str) -> bool:
        return self._digest(token) in self._digests

    def begin(self) -> str:
        """A new login's token. Past the limit, the oldest login ends."""
        token = secrets.token_urlsafe()
        self._digests = [*self._digests, self._digest(token)][-_MOST_LOGINS:]
        self._save()
        return token

    def end(self, token: str) -> None:
        """Also for every later server."""
        if token not in self:
            return
        self._digests.remove(self._digest(token))
        if not self._save() and self._path:
            # The file must not bring this login back, and deleting it needs no room.
            with suppress(OSError):
                self._path.unlink()

    def _digest(self, token: str) -> str:
        return hmac.digest(self._key, token.encode(errors="replace"), "sha256").hex()

    def _save(self) -> bool:
        if self._path is None:
            return False
        try:
            write_json(self._path, {"format_version": FORMAT_VERSION, "cookie": self.cookie, "digests": self._digests})
        except OSError as error:
            log.error("The logins cannot be saved: %s. A restart may end them.", error.strerror)
            return False
        return True
