"""What the devices did in two sets of runs, whatever their models are called.

These grow with a capture's length, so they are shown and never judged.
"""

from __future__ import annotations

from collections import Counter
from typing import Any

import numpy as np

from ge_prof.analysis._columns.table import Entry, Table, group_rows, text
from ge_prof.analysis._output.op_types import AI_CPU, type_of

KEYS = ("model", "op_name", "op_type", "task_type")

Key = tuple[Any, ...]
Figures = dict[Key, tuple[float, float]]  # a count, and its ns


class _Sums:
    def __init__(self) -> None:
        self.counts, self.totals = Counter[Key](), Counter[Key]()

    def add(self, operators: Table) -> None:
        columns = [text(operators, key) for key in KEYS]
        codes, examples = group_rows([column.codes for column in columns])
        keys = list(zip(*(column[examples].values() for column in columns)))
        totals = np.bincount(codes, operators["duration_ns"]).astype(np.int64)
        self.counts.update(dict(zip(keys, np.bincount(codes).tolist())))
        self.totals.update(dict(zip(keys, totals.tolist())))


class DeviceTotals:
    def __init__(self) -> None:
        self._all, self._in_runs = _Sums(), _Sums()
        self.devices: list[Entry] = []  # as the report has them
        self.runs: Counter[str | None] = Counter()  # each model's whole ones

    def add(self, operators: Table) -> None:
        self._all.add(operators)
        if (rows := operators["whole_run"] >= 0).any():
            self._in_runs.add(operators[rows])

    @property
    def has_runs(self) -> bool:
        return all(self.runs[key[0]] for key in self._all.counts)

    def operators(self, in_a_run: bool) -> Figures:
        """In one run of each model; or else on one device."""
        sums = self._in_runs if in_a_run else self._all
        shares = {
            k: self.runs[k[0]] if in_a_run else max(len(self.devices), 1) for k in sums.counts
        }
        return {key: (sums.counts[key] / n, sums.totals[key] / n) for key, n in shares.items()}

    def times(self, in_a_run: bool) -> dict[str, float]:
        """Between a device's first operator and its last, on the scale that operators have."""
        if not self.devices:
            return {}
        scaled = sum(ns for _, ns in self.operators(in_a_run).values())
        scale = scaled / max(sum(self._all.totals.values()), 1)
        return {
            "computing": scale * sum(x["computing_ns"] for x in self.devices),
            "communication": scale * sum(x["communication_ns"] for x in self.devices),
            "idle": scale * sum(sum(x["free_between_operators"].values()) for x in self.devices),
        }


def _by(figures: Figures, key_of: Any) -> Figures:
    found: Figures = {}
    for (_, name, kind, engine), (count, ns) in figures.items():
        key = key_of({"name": name, "type": kind, "engine": engine})
        before = found.get(key, (0, 0))
        found[key] = before[0] + count, before[1] + ns
    return found


def _side_by_side(names: tuple[str, ...], sides: list[Figures], key_of: Any) -> list[Entry]:
    """The greatest change first."""
    old, new = (_by(side, key_of) for side in sides)
    rows: list[Entry] = []
    for key in old | new:
        rows.append(row := dict(zip(names, key)))
        for side, figures in (("old", old), ("new", new)):
            count, ns = figures.get(key, (0, 0))
            row |= {f"{side}_count": round(count, 2), f"{side}_ns": round(ns)}
    return sorted(rows, key=lambda row: -abs(row["new_ns"] - row["old_ns"]))


def compare_devices(old: DeviceTotals, new: DeviceTotals) -> Entry | None:
    in_a_run = old.has_runs and new.has_runs
    sides = [side.operators(in_a_run) for side in (old, new)]
    if not all(sides):
        return None
    before, after = old.times(in_a_run), new.times(in_a_run)
    operators = _side_by_side(
        ("name", "on_ai_cpu"), sides, lambda op: (op["name"], op["engine"] == AI_CPU)
    )
    return {
        "per": "run" if in_a_run else "device",
        "times": [
            {"measure": name, "old_ns": round(before[name]), "new_ns": round(after[name])}
            for name in before
            if name in after and (before[name] or after[name])
        ],
        "types": _side_by_side(("type", "engine"), sides, lambda op: (type_of(op), op["engine"])),
        "operators": [x for x in operators if x["old_count"] and x["new_count"]],
        "new_operators": [x for x in operators if not x["old_count"]],
        "gone_operators": [x for x in operators if not x["new_count"]],
    }
