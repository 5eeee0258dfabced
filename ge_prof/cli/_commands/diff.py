"""`ge-prof diff`."""

from __future__ import annotations

import argparse
import json

from ge_prof._in_process.errors import Error
from ge_prof.analysis._output.compare import Comparison, compare
from ge_prof.analysis._output.device_totals import compare_devices
from ge_prof.analysis._output.noise import INCONCLUSIVE, REGRESSED
from ge_prof.analysis._output.runs import Runs
from ge_prof.analysis._output.summary import Figures, has_data
from ge_prof.cli._filters import read_chosen
from ge_prof.cli._views.device_changes import CHANGE, NEW, OLD, print_device_changes
from ge_prof.cli._views.plain import print_warnings
from ge_prof.cli._views.progress import progress
from ge_prof.cli._views.tables import Column, Row
from ge_prof.cli._views.terminal import print_line, print_table

VERSION = 1
MAX_OPERATORS, USUAL_LIMIT = 10, 20
VERDICT = Column("Verdict", "verdict")
MODEL = Column("Name", "model")
CHANGES = [MODEL, Column("Measure", "measure"), OLD, Column("Runs", "old_runs", str)]
CHANGES += [NEW, Column("Runs", "new_runs", str), CHANGE, VERDICT]
FAILURES = [MODEL, Column("Old", "old", str), Column("New", "new", str), VERDICT]
STYLES = {REGRESSED: "failed", INCONCLUSIVE: "unfinished"}


def _read(options: argparse.Namespace, folder: str) -> tuple[Runs, list[str]]:
    with progress("Reading", 1) as advance_to:
        runs = Runs(profile := read_chosen(options, folder), advance_to)
        if not runs.models and not has_data(summary := Figures(profile).summary):
            raise Error(f"nothing to compare in {folder}: {summary['warnings'][0]}")
    return runs, profile.warnings


def _shown(row: Row) -> Row:
    verdict = row["verdict"]
    row = row | {"result": STYLES.get(verdict, "")}
    for side in ("old", "new"):
        if "measure" in row:
            count, spread = len(row[f"{side}_samples_ns"]), row[f"{side}_spread_percent"]
            row[f"{side}_runs"] = count if spread is None else f"{count} ±{spread:.0f}%"
        else:
            row[side] = f"{row[f'{side}_failed']:,} of {row[f'{side}_count']:,}"
    return row | {"verdict": verdict.upper() if verdict == REGRESSED else verdict}


def _print(comparison: Comparison, devices: Row | None) -> None:
    print_table("By model and route", CHANGES, list(map(_shown, comparison.changes)))
    failures = list(map(_shown, comparison.failures))
    print_table(
        "Failed executions and requests", [*FAILURES, Column("First error", "error")], failures
    )
    slower = [change for change in comparison.operators[:MAX_OPERATORS] if change["percent"] > 0]
    print_table(
        "Operators that slowed most",
        [Column("Model", "model"), Column("Operator", "measure"), OLD, NEW, CHANGE],
        slower,
    )
    if devices:
        print_device_changes(devices)
    for model in comparison.new:
        print_line(f"New: {model}")
    for model in comparison.missing:
        print_line(f"Missing: {model}", "yellow")
    for model, error in comparison.newly_failing.items():
        print_line(f"Newly failing: {model} ({error})", "red")


def run(options: argparse.Namespace) -> int:
    (old, warnings), (new, more) = (_read(options, side) for side in (options.old, options.new))
    is_gate = options.fail_over is not None
    comparison = compare(old, new, options.fail_over if is_gate else USUAL_LIMIT)
    devices = compare_devices(old.totals, new.totals)
    judged = comparison.changes + comparison.failures
    for row in judged:
        row["regressed"] = is_gate and row["verdict"] == REGRESSED
    warnings += more
    warnings += [f"the new run has no {what} for {model}" for model, what in comparison.unmeasured]
    if not judged:
        compared = "only their devices' totals were" if devices else "nothing was"
        warnings.append(f"the two runs have no measured model in common, so {compared} compared")
    # A gate that had nothing to judge has not been passed.
    fails = any(row["regressed"] for row in judged) or comparison.newly_failing or not judged
    ok = not (is_gate and fails)
    if options.json:
        keys = ("changes", "failures", "new", "missing", "newly_failing")
        result = {"version": VERSION, "ok": ok} | {key: getattr(comparison, key) for key in keys}
        print(json.dumps(result | {"devices": devices, "warnings": warnings}))
    else:
        _print(comparison, devices)
        print_warnings(dict.fromkeys(warnings))
    return 0 if ok else 1
