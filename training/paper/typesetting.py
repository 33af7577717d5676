"""A report's tables for people: LaTeX, Markdown and a notebook's HTML. Users' names stay text in all three."""

import html
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tabulate import tabulate

from heatcount.scoring.comparison import CONFIDENCE, Comparison
from heatcount.training.paper.records import SEEN_BEFORE, Results
from heatcount.training.paper.rows import Row, Table, best_measured, earlier_models_of, seen_by

_HEADINGS = ("Labels", "Method", "Seeds", "GAME(0)", "GAME(1)", "GAME(2)", "GAME(3)", "RMSE")
_LATEX_ESCAPES = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
    "–": "--",
    "†": r"$^\dagger$",
}
_MISSING = "–"
# A longer table is split by ratio, for a float cannot break across pages.
_MOST_ROWS_ON_A_PAGE = 56


@dataclass(frozen=True)
class _Markup:
    escape: Callable[[str], str]
    bold: str
    """A format with one field."""


@dataclass(frozen=True)
class Column:
    """A table's last, which compares each row with its baseline. It is left out where no row has a value."""

    heading: str
    explanation: str
    value: Callable[[Row], str]


VERDICT = Column(
    "Against baseline",
    f"a paired bootstrap of GAME(0), at {CONFIDENCE:.0%} confidence",
    lambda row: row.against_baseline.verdict if row.against_baseline else "",
)
GAIN = Column(
    "Gain",
    "the mean of the percentages by which GAME(0) and RMSE fall against the row's baseline",
    lambda row: "" if row.gain is None else f"{row.gain:.1f}%",
)


def _escape_latex(text: str) -> str:
    return "".join(_LATEX_ESCAPES.get(character, character) for character in " ".join(text.split()))


def _escape_markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", " ".join(text.split()))


_LATEX = _Markup(_escape_latex, r"\textbf{{{}}}")
_MARKDOWN = _Markup(_escape_markdown, "**{}**")
_HTML = _Markup(html.escape, "<b>{}</b>")


def latex(tables: Sequence[Table], last: Column = VERDICT) -> str:
    """A `table*` for each data set, to `\\input` into a document that loads booktabs."""
    lines = [r"% Needs \usepackage{booktabs}."]
    for table in tables:
        if len(table.rows) <= _MOST_ROWS_ON_A_PAGE:
            lines += _latex_table(table, table.dataset, last)
            continue
        for labeled, block in table.blocks().items():
            lines += _latex_table(Table(table.dataset, block), f"{table.dataset} {labeled}", last)
    return "\n".join(lines)


def _latex_table(table: Table, name: str, last: Column) -> list[str]:
    headings = _headings(table, last)
    label = re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")
    lines = [
        r"\begin{table*}",
        r"\centering\scriptsize\setlength{\tabcolsep}{3pt}",
        rf"\caption{{{_escape_latex(_caption(table, last))}}}",
        rf"\label{{tab:{label}}}",
        rf"\begin{{tabular}}{{ll{'c' * (len(headings) - 2)}}}",
        r"\toprule",
        " & ".join(headings) + r" \\",
    ]
    for block in table.blocks().values():
        lines.append(r"\midrule")
        lines += [" & ".join(cells[: len(headings)]) + r" \\" for cells in _cells(block, _LATEX, last)]
    return [*lines, r"\bottomrule", r"\end{tabular}", r"\end{table*}", ""]


def markdown(tables: Sequence[Table], results: Results, last: Column = VERDICT, with_tests: bool = True) -> str:
    """Each data set's table, then its paired tests, and last the sources' notes and missing cells."""
    parts = []
    for table in tables:
        parts += [f"## {_escape_markdown(table.dataset)}", _escape_markdown(_caption(table, last))]
        parts.append(_tabulated(table, _MARKDOWN, "github", last))
        if with_tests and (tests := _test_rows(table)):
            parts.append(
                f"Differences in GAME(0), each with its {CONFIDENCE:.0%} interval from a paired bootstrap over images "
                "and seeds. They are not corrected for the number of tests."
            )
            headings = ("Labels", "Method", "Baseline", "Against baseline", "Best", "Against best")
            parts.append(tabulate(tests, headings, "github", disable_numparse=True))
    parts += map(_escape_markdown, results.notes)
    if results.missing:
        parts.append(f"Not scored, and so in no mean: {_escape_markdown(', '.join(results.missing))}.")
    return "\n\n".join(parts) + "\n"


def notebook_html(tables: Sequence[Table]) -> str:
    """Each data set's caption and table."""
    parts = []
    for table in tables:
        parts += [f"<p>{html.escape(_caption(table, VERDICT))}</p>", _tabulated(table, _HTML, "unsafehtml", VERDICT)]
    return "".join(parts)


def _headings(table: Table, last: Column) -> tuple[str, ...]:
    if any(map(last.value, table.rows)):
        return (*_HEADINGS, last.heading)
    return _HEADINGS


def _tabulated(table: Table, markup: _Markup, style: str, last: Column) -> str:
    headings = _headings(table, last)
    rows = [cells[: len(headings)] for block in table.blocks().values() for cells in _cells(block, markup, last)]
    return tabulate(rows, headings, style, disable_numparse=True)


def _caption(table: Table, last: Column) -> str:
    has_published = any(row.published for row in table.rows)
    sentences = [f"{table.dataset}, test split." if has_published else f"{table.dataset}."]
    if table.measured:
        first = table.measured[0].seeds[0]
        kind = "synthetic " if first.synthetic else ""
        sentences = [
            f"{table.dataset}, {first.samples} {kind}{first.split} images, {first.protocol} protocol.",
            "Errors in people, as the mean ± standard deviation over seeds.",
        ]
    sentences.append("The best at each ratio is in bold.")
    if any(map(last.value, table.rows)):
        sentences.append(f"{last.heading}: {last.explanation}.")
    if has_published:
        sentences.append("† As published; not measured here.")
    if not all(row.competes for row in table.rows):
        sentences.append(f"A row marked '{SEEN_BEFORE}' is no few-label result, and is compared with no other.")
    sentences += dict.fromkeys(_origin(row) for row in table.rows if earlier_models_of(row.seeds))
    return " ".join(sentences)


def _origin(row: Row) -> str:
    sentence = f"The row {row.name} {earlier_models_of(row.seeds)}"
    if seen := seen_by(row.seeds):
        return f"{sentence}; such an earlier model {seen}."
    return f"{sentence}."


def _cells(block: Sequence[Row], markup: _Markup, last: Column) -> list[list[str]]:
    """The rows at one ratio. Whatever prints as the lowest figure of its column is bold."""
    columns = zip(*(row.means for row in block), strict=True)
    lowest = [min((round(mean, 2) for mean in column if mean is not None), default=None) for column in columns]
    rows = []
    for row in block:
        name = f"{row.name}† (published)" if row.published else row.name
        cells = [markup.escape(text) for text in (row.labeled, name, str(len(row.seeds) or _MISSING))]
        for mean, deviation, best in zip(row.means, row.deviations, lowest, strict=True):
            cells.append(_figure(mean, deviation, best if row.competes else None, markup))
        rows.append([*cells, markup.escape(last.value(row))])
    return rows


def _figure(mean: float | None, deviation: float | None, best: float | None, markup: _Markup) -> str:
    if mean is None:
        return markup.escape(_MISSING)
    text = f"{mean:.2f}"
    if round(mean, 2) == best:
        text = markup.bold.format(text)
    if deviation is not None:
        text += " " + markup.escape(f"± {deviation:.2f}")
    return text


def _test_rows(table: Table) -> list[list[str]]:
    rows = []
    for block in table.blocks().values():
        for row in block:
            if not (row.against_baseline or row.against_best):
                continue
            baseline = row.baseline.name if row.baseline else _MISSING
            best = best_measured(block).name
            cells = (row.labeled, row.name, baseline, _outcome(row.against_baseline), best, _outcome(row.against_best))
            rows.append([_escape_markdown(cell) for cell in cells])
    return rows


def _outcome(comparison: Comparison | None) -> str:
    if comparison is None:
        return _MISSING
    low, high = comparison.interval
    return f"{comparison.difference:+.2f} ({low:+.2f} to {high:+.2f}): {comparison.verdict}"
