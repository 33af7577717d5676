"""`heatcount serve`. Every flag can also be set as HEATCOUNT_<FLAG>."""

import os
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

from heatcount.console import notify
from heatcount.errors import HeatcountError
from heatcount.serve.settings import MAX_BODY_MB, MAX_QUEUE, EvaluationSettings

if TYPE_CHECKING:
    from heatcount.serve.service import Service

_DEFAULTS = EvaluationSettings(Path())


def _flag(name: str, description: str, **details: Any) -> Any:
    return Option(f"--{name}", envvar=f"HEATCOUNT_{name.upper().replace('-', '_')}", help=description, **details)


def serve(
    models: Annotated[
        list[str] | None,
        _flag("model", "A model to serve; repeat for more.", metavar="[NAME=]MODEL", show_default="bundled"),
    ] = None,
    host: Annotated[str, _flag("host", "0.0.0.0 lets other machines in.")] = "127.0.0.1",
    port: Annotated[int, _flag("port", "0 takes a free one.", min=0, max=65535)] = 8000,
    max_body_mb: Annotated[int, _flag("max-body-mb", "The largest request to count.", min=1)] = MAX_BODY_MB,
    device: Annotated[str, _flag("device", "cpu, cuda, or auto for the fastest that works.")] = "auto",
    runtime: Annotated[str, _flag("runtime", "onnxruntime, openvino, tensorrt, pytorch, or auto.")] = "auto",
    threads: Annotated[int | None, _flag("threads", "For the network.", min=1, show_default="every core")] = None,
    max_queue: Annotated[int, _flag("max-queue", "Counts waiting or running; more get 503.", min=1)] = MAX_QUEUE,
    max_batch: Annotated[
        int | None, _flag("max-batch", "Pairs in a run of the network.", min=1, max=64, show_default="CPU 1, GPU 8")
    ] = None,
    drain_seconds: Annotated[int, _flag("drain-seconds", "For open requests, after SIGTERM.", min=1)] = 25,
    state_dir: Annotated[
        Path | None, _flag("state-dir", "Where evaluations are kept.", show_default="the user's state folder")
    ] = None,
    data_roots: Annotated[list[Path] | None, _flag("data-root", "Allow evaluating the folders under this.")] = None,
    max_upload_mb: Annotated[int, _flag("max-upload-mb", "The largest zip.", min=1)] = _DEFAULTS.max_upload_mb,
    max_unpacked_mb: Annotated[int, _flag("max-unpacked-mb", "Its content.", min=1)] = _DEFAULTS.max_unpacked_mb,
    max_jobs: Annotated[int, _flag("max-jobs", "Unfinished evaluations; more get 503.", min=1)] = _DEFAULTS.max_jobs,
    keep_days: Annotated[float, _flag("keep-days", "How long an ended evaluation stays.", min=0)] = _DEFAULTS.keep_days,
    log_level: Annotated[Literal["debug", "info", "warning"], _flag("log-level", "debug adds health checks.")] = "info",
    alignment: Annotated[Path | None, _flag("alignment", "From `heatcount align`, for every pair.")] = None,
    thermal_range: Annotated[str | None, _flag("thermal-range", "Raw black and white.", metavar="LOW:HIGH")] = None,
    max_side: Annotated[int | None, _flag("max-side", "The working size.", show_default="the model's")] = None,
    demo: Annotated[bool, Option(envvar="HEATCOUNT_DEMO", help="Without it, / is a plain form.")] = True,
    examples: Annotated[Path | None, _flag("examples", "A folder of pairs for the demo to offer.")] = None,
) -> None:
    """Serve counts, evaluations and the demo. If HEATCOUNT_API_KEY is set, requests need it as a bearer token."""
    from platformdirs import user_state_path

    from heatcount.serve.api import add_plain_form, build_api
    from heatcount.serve.logs import log_as_json
    from heatcount.serve.models import load_models
    from heatcount.serve.process import listen, run
    from heatcount.serve.service import Service

    loaded = load_models(models, device, runtime, threads)
    counters = {name: counter.adjusted(alignment, thermal_range, max_side) for name, counter in loaded.items()}
    service = Service(counters, max_queue, max_batch)
    listener, api_key = listen(host, port), os.environ.get("HEATCOUNT_API_KEY")
    folder, roots = state_dir or user_state_path("heatcount"), tuple(data_roots or ())
    warnings = []
    try:
        service.open_evaluations(EvaluationSettings(folder, roots, max_upload_mb, max_unpacked_mb, max_jobs, keep_days))
    except OSError as error:
        cause = f"{folder} cannot hold the evaluations: {error.strerror}. Change --state-dir."
        if state_dir:
            raise HeatcountError(cause) from error
        # Counting needs no disk, and must go on working where the home folder is read-only.
        warnings.append(f"Evaluation is off. {cause}")
    if not api_key and not listener.getsockname()[0].startswith(("127.", "::1")):
        warnings.append("Anyone who can reach this address can use the server. Set HEATCOUNT_API_KEY.")
    with ExitStack() as stack:
        app = build_api(service, api_key, max_body_mb, upload_paths=["/gradio_api/upload"] if demo else [])
        on_drain = None
        if demo:
            from heatcount.app.demo import mounted_demo

            on_drain = stack.enter_context(mounted_demo(app, service, max_body_mb, examples))
        else:
            add_plain_form(app)
        log_as_json(log_level)
        _announce(service, host, listener.getsockname()[1], warnings)
        run(app, service, listener, drain_seconds, on_drain)


def _announce(service: "Service", host: str, port: int, warnings: list[str]) -> None:
    from heatcount.serve.logs import log

    served = ", ".join(f"{name} ({counter.runtime.description})" for name, counter in service.counters.items())
    announce = notify if sys.stderr.isatty() else log.info
    announce(f"Serving {served} at http://{f'[{host}]' if ':' in host else host}:{port}")
    for warning in warnings:
        log.warning(warning)
