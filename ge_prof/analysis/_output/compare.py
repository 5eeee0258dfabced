"""Two sets of runs side by side, model by model.

To be a regression, a measure also needs:
- A load, which is the median of a run's successful ones: a rise of 1 ms. With under three runs
  a side, twice the time and 30 ms more.
- A p50, where noise is not ruled out: to pass the old p99, or 1.5 times the old p50.
- A p99: 1,000 executions a side. Where noise is not ruled out, twice the time.
- One operator, which is measured where the device marks no runs and it has 1% of the time: to
  add 2% to its model's time.
"""

from __future__ import annotations

import statistics
from collections import Counter
from dataclasses import dataclass

from ge_prof.analysis._columns.table import Entry
from ge_prof.analysis._decode.identity import counterparts
from ge_prof.analysis._output.noise import (
    IMPROVED,
    INCONCLUSIVE,
    REGRESSED,
    judge_failures,
    judge_times,
)
from ge_prof.analysis._output.runs import LOAD, NO_MODEL, OPERATORS, Runs, Sample

ENOUGH_RUNS = 3  # with fewer a side, their spread says little
CLEAR_MARGIN = 1.5  # a ratio that noise seldom gives a p50
NOISY_MARGIN = 2  # a ratio that noise does not give one load, or one p99
LEAST_LOAD_CHANGE_NS, LEAST_LONE_LOAD_CHANGE_NS = 10**6, 30 * 10**6
LEAST_COUNT_FOR_P99, LEAST_IN_COMMON = 1000, 0.5
HEAVY_SHARE, TELLING_SHARE = 0.01, 0.02  # of a model's operator time

Key = tuple[str, str]


@dataclass(frozen=True)
class Comparison:
    changes: list[Entry]
    operators: list[Entry]  # each one's mean time, the most slowed first; `measure` is its name
    failures: list[Entry]
    new: list[str]
    missing: list[str]
    unmeasured: list[Key]  # a model's measures that only the old runs have
    newly_failing: dict[str, str]  # with the error


def _verdict(measure: str, old: list[Sample], new: list[Sample], limit: float) -> str:
    before, after = ([sample.ns for sample in side] for side in (old, new))
    is_tail = measure.endswith(" p99")
    # A run whose own executions vary was on a machine whose next run may well differ.
    wobble = min(max(sample.tail_ns / max(sample.ns, 1) for sample in old), CLEAR_MARGIN)
    verdict = judge_times(
        before, after, limit, NOISY_MARGIN if is_tail or measure == LOAD else wobble
    )
    if len({sample.is_launch_only for sample in old + new}) > 1:
        return INCONCLUSIVE
    is_thin = False
    if is_tail:
        is_thin = (
            min(sum(s.count_behind for s in side) for side in (old, new)) < LEAST_COUNT_FOR_P99
        )
    elif measure == LOAD:
        was, now = sorted(statistics.median(side) for side in (before, after))
        is_thin = now - was < LEAST_LOAD_CHANGE_NS
        if min(len(old), len(new)) < ENOUGH_RUNS:
            is_thin = now - was < LEAST_LONE_LOAD_CHANGE_NS or now <= was * NOISY_MARGIN
    return INCONCLUSIVE if verdict in (REGRESSED, IMPROVED) and is_thin else verdict


def _change(key: Key, old: list[Sample], new: list[Sample], limit: float) -> Entry:
    change: Entry = {"model": key[0], "measure": key[1]}
    for side, samples in (("old", old), ("new", new)):
        times = sorted(sample.ns for sample in samples)
        change[f"{side}_ns"], change[f"{side}_samples_ns"] = round(statistics.median(times)), times
        spread = statistics.stdev(times) / max(statistics.fmean(times), 1) if times[1:] else None
        change[f"{side}_spread_percent"] = spread and 100 * spread
    change["percent"] = 100 * (change["new_ns"] - change["old_ns"]) / max(change["old_ns"], 1)
    return change | {"verdict": _verdict(key[1], old, new, limit)}


def _shares(runs: Runs) -> dict[Key, float]:
    totals = {key: sum(s.ns * s.count_behind for s in own) for key, own in runs.operators.items()}
    of_model: Counter[str] = Counter()
    for (model, _), total in totals.items():
        of_model[model] += total
    return {key: total / max(of_model[key[0]], 1) for key, total in totals.items()}


def _heavy(operators: list[Entry], old: Runs, new: Runs) -> list[Entry]:
    """As measures of their own, for the models whose runs the device did not mark."""
    changes, before, after = [], _shares(old), _shares(new)
    for change in operators:
        key = change["model"], change["measure"]
        is_marked = all((key[0], OPERATORS) in side.samples for side in (old, new))
        if not is_marked and max(before[key], after[key]) >= HEAVY_SHARE:
            changes.append(change | {"measure": f"operator {key[1]}"})
            if (
                change["verdict"] == REGRESSED
                and before[key] * change["percent"] < 100 * TELLING_SHARE
            ):
                changes[-1]["verdict"] = INCONCLUSIVE
    return changes


def _failures(model: str, old: Runs, new: Runs) -> Entry:
    before, after = ((side.failed[model], side.executed[model]) for side in (old, new))
    names = ("old_failed", "old_count", "new_failed", "new_count")
    return (
        {"model": model}
        | dict(zip(names, before + after))
        | {"error": new.errors.get(model), "verdict": judge_failures(before, after)}
    )


def _loads_fail_more(model: str, old: Runs, new: Runs) -> bool:
    before, after = ((side.failed_loads[model], side.loads[model]) for side in (old, new))
    return judge_failures(before, after) == REGRESSED


def _forget_if_unrelated(old: Runs, new: Runs) -> None:
    """The steps of exports have no model's name, so their operators must show them to be alike."""
    before, after = ({x for model, x in side.operators if model == NO_MODEL} for side in (old, new))
    if len(before & after) < LEAST_IN_COMMON * len(before | after):
        for side in (old, new):
            side.samples.pop((NO_MODEL, OPERATORS), None)


def compare(old: Runs, new: Runs, percent: float) -> Comparison:
    old.rename(counterparts(old.identities, new.identities))
    _forget_if_unrelated(old, new)
    changes, operators = (
        [_change(key, before[key], after[key], 1 + percent / 100) for key in after if key in before]
        for before, after in ((old.samples, new.samples), (old.operators, new.operators))
    )
    operators.sort(key=lambda change: change["old_ns"] - change["new_ns"])
    failing = {m: error for m, error in new.errors.items() if not old.failed[m]}
    failing |= {m: error for m, error in new.load_errors.items() if _loads_fail_more(m, old, new)}
    present = new.models - new.load_errors.keys() - new.errors.keys()
    return Comparison(
        changes=sorted(changes + _heavy(operators, old, new), key=lambda change: change["model"]),
        operators=operators,
        failures=[_failures(model, old, new) for model in sorted(old.errors | new.errors)],
        new=sorted(new.models - old.models),
        missing=sorted(old.models - new.models),
        unmeasured=[key for key in old.samples if key not in new.samples and key[0] in present],
        newly_failing=failing,
    )
