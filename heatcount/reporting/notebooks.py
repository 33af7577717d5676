"""The HTML by which results show themselves in a notebook. Users' text is escaped."""

import base64
from collections.abc import Iterable, Sequence
from html import escape


def html_table(caption: str, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Floats get two decimals, and None an empty cell."""
    header = "".join(f"<th>{escape(column)}</th>" for column in columns)
    body = "".join(f"<tr>{''.join(_cell(value) for value in row)}</tr>" for row in rows)
    return f"{html_paragraph(caption)}<table><thead><tr>{header}</tr></thead><tbody>{body}</tbody></table>"


def html_paragraph(text: str) -> str:
    """Plain text."""
    return f"<p>{escape(text)}</p>"


def html_picture(png: bytes, description: str) -> str:
    """The picture is held in the page, so the notebook keeps it."""
    content = base64.b64encode(png).decode()
    return f'<img alt="{escape(description)}" style="max-width:100%" src="data:image/png;base64,{content}">'


def _cell(value: object) -> str:
    if value is None:
        return "<td></td>"
    if isinstance(value, float):
        return f"<td>{value:.2f}</td>"
    return f"<td>{escape(str(value))}</td>"
