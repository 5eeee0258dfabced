"""Two summaries side by side, model by model."""

from __future__ import annotations

import statistics
from collections import defaultdict
from dataclasses import dataclass

from ge_prof.analysis._output.summary import Entry, Summary

NO_MODEL = "(no model)"
LOAD, P50, P99, OPERATORS = "load", "execution p50", "execution p99", "operator time"
MIN_LOAD_CHANGE_NS = 100_000  # below this, the time is the reporting's own
MIN_COUNT_FOR_P99 = 1000


@dataclass(frozen=True)
class Change:
    model: str
    measure: str
    old_ns: int
    new_ns: int
    is_firm: bool = True  # there is enough behind it to fail a release over

    @property
    def percent(self) -> float:
        return 100 * (self.new_ns - self.old_ns) / max(self.old_ns, 1)

    def exceeds(self, percent: float | None) -> bool:
        return percent is not None and self.is_firm and self.percent > percent


@dataclass(frozen=True)
class Comparison:
    changes: list[Change]
    operators: list[Change]  # each one's mean time; `measure` is its name
    new: list[str]
    missing: list[str]
    unmeasured: list[tuple[str, str]]  # a model's measures that only the old run has
    newly_failing: dict[str, str]  # with the error


def _name(entry: Entry) -> str:
    name = entry["model"] if "model" in entry else entry["name"] or entry["model_id"]
    return NO_MODEL if name is None else str(name)


def _by_model(entries: list[Entry]) -> dict[str, list[Entry]]:
    grouped = defaultdict(list)
    for entry in entries:
        grouped[_name(entry)].append(entry)
    return grouped


def _figures(summary: Summary) -> dict[tuple[str, str], tuple[int, int]]:
    """Each model's measures, none of which grows with the capture's length; and their counts."""
    figures = {}
    timed = [load for load in summary["loads"] if load["result"] == "ok" and load["duration_ns"]]
    for model, loads in _by_model(timed).items():
        figures[model, LOAD] = round(statistics.median(x["duration_ns"] for x in loads)), len(loads)
    for entry in summary["executions"]:
        figures[_name(entry), P50] = entry["p50_ns"], entry["count"]
        figures[_name(entry), P99] = entry["p99_ns"], entry["count"]
    iterations = {_name(entry): entry["iterations"] for entry in summary["models"]}
    for model, ops in _by_model(summary["ops"]).items():
        # Where the device did not mark the runs, most operators are taken to run once in each.
        runs = iterations[model] or statistics.median_low(op["count"] for op in ops)
        figures[model, OPERATORS] = round(sum(op["total_ns"] for op in ops) / runs), runs
    return figures


def _change(key: tuple[str, str], old: tuple[int, int], new: tuple[int, int]) -> Change:
    too_few = key[1] == P99 and min(old[1], new[1]) < MIN_COUNT_FOR_P99
    too_small = key[1] == LOAD and abs(new[0] - old[0]) < MIN_LOAD_CHANGE_NS
    return Change(*key, old[0], new[0], is_firm=not too_few and not too_small)


def _failures(summary: Summary) -> dict[str, str]:
    return {_name(x): x["error"] or x["result"] for x in summary["loads"] if x["result"] != "ok"}


def _models(summary: Summary) -> set[str]:
    return {_name(entry) for key in ("loads", "executions", "ops") for entry in summary[key]}


def _means(summary: Summary) -> dict[tuple[str, str], int]:
    return {(_name(op), op["name"]): op["total_ns"] // op["count"] for op in summary["ops"]}


def compare(old: Summary, new: Summary) -> Comparison:
    before, after = _figures(old), _figures(new)
    old_means, new_means, failed_before = _means(old), _means(new), _failures(old)
    operators = [
        Change(*key, old_means[key], ns) for key, ns in new_means.items() if key in old_means
    ]
    present = _models(new) - _failures(new).keys()
    shared = sorted((key for key in after if key in before), key=lambda key: key[0])
    return Comparison(
        changes=[_change(key, before[key], after[key]) for key in shared],
        operators=sorted(operators, key=lambda change: change.old_ns - change.new_ns),
        new=sorted(_models(new) - _models(old)),
        missing=sorted(_models(old) - _models(new)),
        unmeasured=[key for key in before if key not in after and key[0] in present],
        newly_failing={m: error for m, error in _failures(new).items() if m not in failed_before},
    )
