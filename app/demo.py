"""The demo's page, mounted at / beside the API, whose queue, limits, jobs and key it shares."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from typing import cast

import gradio as gr
from fastapi import FastAPI
from gradio.routes import App
from starlette.routing import Mount

from heatcount.app.batch_tab import add_batch_tab
from heatcount.app.count_tab import add_count_tab
from heatcount.app.demo_routes import demo_routes
from heatcount.app.evaluate_tab import add_evaluate_tab
from heatcount.app.examples import Example, examples_in, synthetic_examples
from heatcount.app.gradio_mount import GradioMount
from heatcount.app.pages import HEAD, add_shared_files, navigation
from heatcount.app.settings_panel import SettingsPanel
from heatcount.app.widgets import Context
from heatcount.app.workspace import temporary_workspace
from heatcount.serve.service import Service

_THREADS = 16


@contextmanager
def mounted_demo(
    app: FastAPI, service: Service, max_body_mb: int, examples: Path | None = None
) -> Iterator[Callable[[], None]]:
    """Yields a function that ends the streams of open pages, which would otherwise hold up a drain."""
    with temporary_workspace() as workspace:
        os.environ["GRADIO_TEMP_DIR"] = str(workspace.path)
        offered = examples_in(examples) if examples else synthetic_examples(workspace.new_folder())
        context = Context(service, workspace, max_body_mb)
        add_shared_files(app)
        app.include_router(demo_routes(context))
        gr.mount_gradio_app(
            app,
            _page(context, offered),
            "",
            footer_links=[],
            run_history=False,
            show_error=False,
            ssr_mode=False,
            enable_monitoring=False,
            mcp_server=False,
            head=HEAD,
            css=files(__package__).joinpath("demo.css").read_text(encoding="utf-8"),
        )
        mount = app.router.routes.pop()
        assert isinstance(mount, Mount)
        app.router.routes.append(GradioMount(mount.app))
        with workspace.swept():
            yield cast(App, mount.app).stop_event.set


def _page(context: Context, examples: list[Example]) -> gr.Blocks:
    with gr.Blocks(title="heatcount", analytics_enabled=False) as page:
        gr.HTML(navigation("./"))
        settings = SettingsPanel(context)
        with gr.Tabs(elem_id="tabs"):
            with gr.Tab("Count"):
                add_count_tab(context, settings, examples)
            # A tab that Gradio has not built yet would miss the changes of the settings.
            with gr.Tab("Batch", render_children=True):
                add_batch_tab(context, settings)
            if context.service.jobs:
                with gr.Tab("Evaluate", render_children=True):
                    add_evaluate_tab(context, settings)
        gr.HTML('<div id="jobs" class="hc-own" hidden></div>')
    _answer_each_request_itself(page)
    # Gradio's queue is left for programs that call the page's API.
    return page.queue(max_size=64, default_concurrency_limit=4, api_open=False)


def _answer_each_request_itself(page: gr.Blocks) -> None:
    """Queued events share one stream of answers, and a click that comes just as it closes is never answered."""
    for listener in page.fns.values():
        listener.queue = False
    # At its default number, Gradio would take the threads that the API's routes run on.
    page.max_threads = _THREADS
