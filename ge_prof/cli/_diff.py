"""`ge-prof diff`."""

from __future__ import annotations

import argparse
import dataclasses
import json

from ge_prof._errors import Error
from ge_prof.analysis._output.compare import Change, Comparison, compare
from ge_prof.analysis._output.summary import FEW_TEXTS, Figures, Summary, has_data
from ge_prof.cli._filters import read_chosen
from ge_prof.cli._plain import duration, print_warnings
from ge_prof.cli._progress import progress
from ge_prof.cli._report_tables import MODEL, Column, Row
from ge_prof.cli._terminal import print_line, print_table

VERSION = 1
MAX_OPERATORS = 10
FIGURES = [
    Column("Old", "old_ns", duration),
    Column("New", "new_ns", duration),
    Column("Change", "percent", "{:+.1f}%".format),
]


def _summary(options: argparse.Namespace, folder: str) -> Summary:
    with progress("Reading", 1) as advance_to:
        summary = Figures(read_chosen(options, folder), advance_to, FEW_TEXTS).summary
    if not has_data(summary):
        raise Error(f"nothing to compare in {folder}: {summary['warnings'][0]}")
    return summary


def _row(change: Change, limit: float | None) -> Row:
    fields = {
        "model": change.model,
        "measure": change.measure,
        "old_ns": change.old_ns,
        "new_ns": change.new_ns,
    }
    return fields | {"percent": change.percent, "regressed": change.exceeds(limit)}


def _print(comparison: Comparison, limit: float | None) -> None:
    rows = []
    for change in comparison.changes:
        verdict = "REGRESSED" if change.exceeds(limit) else ""
        if not verdict and dataclasses.replace(change, is_firm=True).exceeds(limit):
            verdict = "too little to judge"
        rows.append(
            _row(change, limit)
            | {"verdict": verdict, "result": "failed" if change.exceeds(limit) else ""}
        )
    print_table(
        "By model", [MODEL, Column("Measure", "measure"), *FIGURES, Column("", "verdict")], rows
    )
    slower = [_row(c, None) for c in comparison.operators[:MAX_OPERATORS] if c.new_ns > c.old_ns]
    print_table(
        "Operators that slowed most", [MODEL, Column("Operator", "measure"), *FIGURES], slower
    )
    for model in comparison.new:
        print_line(f"New: {model}")
    for model in comparison.missing:
        print_line(f"Missing: {model}", "yellow")
    for model, error in comparison.newly_failing.items():
        print_line(f"Newly failing: {model} ({error})", "red")


def run(options: argparse.Namespace) -> int:
    old, new = _summary(options, options.old), _summary(options, options.new)
    limit = options.fail_over
    comparison, warnings = compare(old, new), old["warnings"] + new["warnings"]
    regressed = any(change.exceeds(limit) for change in comparison.changes)
    warnings += [f"the new run has no {what} for {model}" for model, what in comparison.unmeasured]
    if not comparison.changes:
        warnings.append("the two runs have no measured model in common, so nothing was compared")
    # A gate that had nothing to judge has not been passed.
    ok = limit is None or not (regressed or comparison.newly_failing or not comparison.changes)
    if options.json:
        result = {
            "version": VERSION,
            "ok": ok,
            "changes": [_row(c, limit) for c in comparison.changes],
        }
        result |= {key: getattr(comparison, key) for key in ("new", "missing", "newly_failing")}
        print(json.dumps(result | {"warnings": warnings}))
    else:
        _print(comparison, limit)
        print_warnings(dict.fromkeys(warnings))
    return 0 if ok else 1
