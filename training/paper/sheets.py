"""A report's tables for programs and spreadsheets, as lists of records."""

from collections.abc import Sequence
from typing import Any

from heatcount.reporting.spreadsheets import csv_line
from heatcount.scoring.comparison import Comparison
from heatcount.training.paper.records import Environment, Result
from heatcount.training.paper.rows import METRICS, Row, Table, best_measured, earlier_models_of, seen_by

Record = dict[str, Any]

_DECIMALS = 4


def summary_records(tables: Sequence[Table]) -> list[Record]:
    """One for each row of the tables, with its paired tests."""
    records = []
    for table in tables:
        for block in table.blocks().values():
            records += [_summary(table.dataset, row, block) for row in block]
    return records


def gain_records(tables: Sequence[Table]) -> list[Record]:
    """One for each of a grid's rows, with its gain and its published figures."""
    records = []
    for table in tables:
        published = {(row.name, row.labeled): row.means for row in table.rows if row.published}
        for row in (row for row in table.rows if not row.published):
            record = {"dataset": table.dataset, "labeled": row.labeled, "method": row.name, "seeds": len(row.seeds)}
            record |= _errors(row) | {"gain_percent": row.gain}
            figures = published.get((row.name, row.labeled), [None] * len(METRICS))
            record |= {f"published_{metric}": value for metric, value in zip(METRICS, figures, strict=True)}
            records.append(record | _earlier_models(row.seeds))
    return records


def provenance_records(tables: Sequence[Table]) -> list[Record]:
    """One for each trained model: its errors, and the code and data behind them."""
    records = []
    for table in tables:
        for row in sorted(table.measured, key=lambda row: row.share):
            for result in row.seeds:
                origin = result.provenance
                trained = origin.trained_with or Environment()
                scored = origin.scored_with or Environment()
                record = {"dataset": table.dataset, "labeled": row.labeled, "method": row.name, "seed": result.seed}
                record |= dict(zip(METRICS, (*result.game, result.rmse), strict=True))
                record |= {
                    "source": result.source,
                    "split": result.split,
                    "protocol": result.protocol,
                    "architecture": origin.architecture,
                    "commit": trained.commit,
                    "versions": _versions(trained),
                    "scoring_commit": scored.commit,
                    "scoring_versions": _versions(scored),
                    "plugins": "; ".join(f"{plugin.name} {plugin.sha256 or ''}".strip() for plugin in origin.plugins),
                    "labeled_fingerprint": " ".join(origin.labeled_fingerprints),
                    "scored_fingerprint": origin.scored_fingerprint,
                }
                records.append(record | _earlier_models([result]))
    return records


def as_csv(records: Sequence[Record]) -> str:
    """With a header. The records have the same keys, and there is at least one."""
    lines = [csv_line(records[0])]
    for record in records:
        lines.append(csv_line(round(cell, _DECIMALS) if isinstance(cell, float) else cell for cell in record.values()))
    return "".join(lines)


def _summary(dataset: str, row: Row, block: Sequence[Row]) -> Record:
    record: Record = {
        "dataset": dataset,
        "labeled": row.labeled,
        "method": row.name,
        "origin": "published" if row.published else "measured",
        "seeds": len(row.seeds) or None,
    }
    record |= _errors(row)
    record["macs"] = row.seeds[0].macs if row.seeds else None
    record["baseline"] = row.baseline.name if row.baseline else None
    record |= _test("baseline", row.against_baseline)
    record["best"] = best_measured(block).name if row.seeds and row.competes else None
    return record | _test("best", row.against_best) | _earlier_models(row.seeds)


def _errors(row: Row) -> Record:
    deviations = {f"{metric}_deviation": value for metric, value in zip(METRICS, row.deviations, strict=True)}
    return dict(zip(METRICS, row.means, strict=True)) | deviations


def _earlier_models(seeds: Sequence[Result]) -> Record:
    return {"earlier_models": earlier_models_of(seeds) or None, "seen": seen_by(seeds)}


def _test(against: str, comparison: Comparison | None) -> Record:
    names = [f"{against}_{name}" for name in ("difference", "low", "high", "verdict")]
    if comparison is None:
        return dict.fromkeys(names)
    return dict(zip(names, (comparison.difference, *comparison.interval, comparison.verdict), strict=True))


def _versions(environment: Environment) -> str:
    return "; ".join(f"{name} {version}" for name, version in environment.versions.items())
