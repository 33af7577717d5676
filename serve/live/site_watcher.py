"""Reading the site file again when it changes."""

from collections.abc import Callable
from pathlib import Path
from threading import Event, Lock, Thread

from heatcount.errors import HeatcountError
from heatcount.serve.live.site import SiteConfig, read_site, site_stamp
from heatcount.serve.logs import log

# In seconds.
_CHECK_INTERVAL = 2


class SiteWatcher:
    """Its own thread looks at the file. Any thread may `reload`."""

    def __init__(self, path: Path, stamp: tuple[int, int] | None, apply: Callable[[SiteConfig], None]) -> None:
        """`stamp` is that of the running site's file. `apply` must change nothing if it refuses a site."""
        self.problem: str | None = None
        """Why the file's last change is not in force."""
        self._path = path
        self._read_stamp = stamp
        self._apply = apply
        self._reloading = Lock()
        self._stopping = Event()
        self._thread = Thread(target=self._keep_watching, name="site file")

    def start(self) -> None:
        """Returns at once."""
        self._thread.start()

    def close(self) -> None:
        """Waits for a reload that has begun."""
        self._stopping.set()
        if self._thread.is_alive():
            self._thread.join()

    def reload(self) -> None:
        """Now, whether or not the file has changed. A mistake is raised, and kept as the `problem`."""
        with self._reloading:
            self._read_stamp = site_stamp(self._path)
            try:
                self._apply(read_site(self._path))
            except HeatcountError as error:
                self.problem = f"The site file's changes are not in force. {error}"
                raise
            self.problem = None

    def _keep_watching(self) -> None:
        last_stamp = self._read_stamp
        while not self._stopping.wait(_CHECK_INTERVAL):
            stamp = site_stamp(self._path)
            # A file that is still being written may lack its last cameras, so it must first stand still.
            if stamp == last_stamp and stamp != self._read_stamp:
                self._reload_unasked()
            last_stamp = stamp

    def _reload_unasked(self) -> None:
        try:
            self.reload()
            log.info("The site file was read again.")
        except HeatcountError:
            log.error("%s", self.problem)
        except Exception:
            self.problem = "The site file could not be read again. The server's log has the cause."
            log.exception("reload failed")
