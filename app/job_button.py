"""The button with which a tab starts one of the server's jobs."""

import json
import sqlite3
from collections.abc import Callable
from typing import Any

import gradio as gr

from heatcount.app.settings_panel import put_to_use
from heatcount.app.widgets import Context
from heatcount.errors import HeatcountError
from heatcount.serve.jobs.database import StoredJob
from heatcount.serve.problems import DISK_FULL, is_disk_full


def submit_on_click(
    context: Context, button: gr.Button, kind: str, submit: Callable[..., StoredJob], inputs: list[Any]
) -> None:
    """`submit` takes the context and the values of the `inputs`, whose last are the settings."""

    def answer(*values: Any) -> str:
        try:
            return json.dumps({"job": submit(context, *values).id})
        except (HeatcountError, OSError, sqlite3.Error) as error:
            if is_disk_full(error):
                return json.dumps({"fault": DISK_FULL})
            if not isinstance(error, HeatcountError):
                raise
            return json.dumps({"fault": context.message(error, values)})

    carrier = gr.Textbox(visible="hidden")
    # Gradio would otherwise drop a click that comes while the last is being answered.
    clicked = button.click(
        answer, inputs, carrier, js=put_to_use(inputs), trigger_mode="always_last", show_progress="hidden"
    )
    clicked.success(None, carrier, js=f"(answer) => heatcount.showSubmitted(answer, '{kind}')")
