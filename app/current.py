"""A result belongs to its inputs.

Each answer of the server carries a key made of the inputs that it was worked out from. The page makes the same key from
the inputs as they are now, and shows the answer only while the two are equal. So no order of clicks and late answers
can put a result beside other inputs.
"""

import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gradio as gr

_SHOW_IF_CURRENT = """(...values) => {
    const answer = JSON.parse(values.pop() || "{}");
    const key = values.map((value) => value?.path?.split(/[\\\\/]/).slice(-2).join("/") ?? value ?? "");
    return JSON.stringify(key) === JSON.stringify(answer.key) ? answer.html : %s;
}"""


def shown_while_current(
    render: Callable[..., str],
    inputs: list[Any],
    shown: gr.HTML,
    triggers: list[Any],
    otherwise: str = "",
    **options: Any,
) -> None:
    """On each of the `triggers`, `render` turns the values of the `inputs` into HTML for `shown`."""
    carrier = gr.Textbox(visible="hidden")
    is_file = [isinstance(component, gr.File) for component in inputs]

    def answer(*values: Any) -> str:
        key = [_key_of(value) if file else value or "" for value, file in zip(values, is_file, strict=True)]
        # Even an answer that equals the last one must count as a change.
        return json.dumps({"key": key, "html": render(*values), "time": time.time()})

    options = {"show_progress": "hidden", "api_name": False} | options
    # Gradio would otherwise drop a trigger that comes while the last is being answered.
    gr.on(triggers, answer, inputs, carrier, trigger_mode="always_last", **options)
    changes = [component.change for component in (*inputs, carrier)]
    gr.on(
        changes, None, [*inputs, carrier], shown, js=_SHOW_IF_CURRENT % json.dumps(otherwise), trigger_mode="multiple"
    )


def _key_of(path: str | None) -> str:
    """An upload's folder is named after its content."""
    return "/".join(Path(path).parts[-2:]) if path else ""
