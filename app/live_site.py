"""What `heatcount serve --site` does before the server starts."""

from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from heatcount.console import notify
from heatcount.errors import HeatcountError
from heatcount.serve.live.demo import DEMO, demo_site
from heatcount.serve.live.site import read_site
from heatcount.serve.service import Service


def open_site(service: Service, site: str, state_dir: Path, stack: ExitStack) -> None:
    """`site` is a file or `demo`. What must be cleared up after the server's end goes on the `stack`."""
    state_dir = state_dir.expanduser()
    if site != DEMO:
        described = read_site(Path(site).expanduser())
        try:
            service.open_site(described, state_dir / "live")
        except OSError as error:
            cause = f"{state_dir} cannot hold the cameras' history: {error.strerror}. Change --state-dir."
            raise HeatcountError(cause) from error
        return
    try:
        # A folder of its own keeps synthetic counts out of a real camera's history.
        service.open_site(demo_site(), state_dir / "live-demo")
    except (OSError, HeatcountError) as error:
        notify(f"The demo cameras' history will not be kept. {error}")
        service.open_site(demo_site(), Path(stack.enter_context(TemporaryDirectory(prefix="heatcount-"))))
