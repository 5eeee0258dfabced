"""Counts, totals and exact percentiles of durations, for each distinct set of text."""

from __future__ import annotations

from typing import Any, NamedTuple, Optional

import numpy as np

from ge_prof.analysis._columns.ranks import Ranks
from ge_prof.analysis._columns.table import Array, Table, group_rows, text

PERCENTILES = {"p50_ns": 50, "p99_ns": 99, "max_ns": 100}
OTHER = "(other)"
# A group and a duration share one sort key. Durations past 18 minutes are also kept apart.
DURATION_BITS = 40
LONG, MAX_GROUPS = 2**DURATION_BITS - 1, 2**23 - 2

Label = tuple[Optional[str], ...]


class Grouped(NamedTuple):
    labels: list[Label]
    codes: Array
    durations: Array


class Tally:
    """`keys` maps the entries' names to columns. Past `most` groups, new ones share OTHER."""

    def __init__(self, keys: dict[str, str], most: int = MAX_GROUPS) -> None:
        self._keys, self._most = keys, most
        self._groups: dict[Label, int] = {}
        self._ranks = Ranks()
        self._long: dict[int, list[int]] = {}
        self.overflowed = False

    def group(self, table: Table) -> Grouped:
        """The part of adding a batch that any thread may do."""
        columns = [text(table, key) for key in self._keys.values()]
        codes, examples = group_rows([column.codes for column in columns])
        labels = list(zip(*(column[examples].values().tolist() for column in columns)))
        return Grouped(labels, codes, table["duration_ns"])

    def _number(self, label: Label) -> int:
        if label not in self._groups and len(self._groups) >= self._most:
            label, self.overflowed = (OTHER,) * len(label), True
        return self._groups.setdefault(label, len(self._groups))

    def add(self, grouped: Grouped) -> None:
        labels, codes, durations = grouped
        if not len(codes):
            return
        numbers = np.array([self._number(label) for label in labels], np.int64)
        if durations.max() >= LONG:
            for row in np.flatnonzero(durations >= LONG).tolist():
                self._long.setdefault(int(numbers[codes[row]]), []).append(int(durations[row]))
            durations = np.minimum(durations, LONG)
        numbers <<= DURATION_BITS
        self._ranks.add(durations | (numbers[0] if len(labels) == 1 else numbers[codes]))

    def _sums(self) -> tuple[Array, Array]:
        """How many durations there are up to each group, and each group's total."""
        edges = np.arange(len(self._groups) + 1, dtype=np.int64) << DURATION_BITS
        bounds, totals = np.zeros(len(edges), np.int64), np.zeros(len(edges) - 1, np.int64)
        for run in self._ranks.runs():
            places = np.searchsorted(run, edges)
            present = np.flatnonzero(np.diff(places))
            totals[present] += np.add.reduceat(run & LONG, places[present])
            bounds += places
        return bounds, totals

    def entries(self) -> list[dict[str, Any]]:
        """One for each group, the greatest total first. Percentiles are by nearest rank."""
        if not self._groups:
            return []
        bounds, totals = self._sums()
        counts = np.diff(bounds)
        places = np.array([(counts * percent + 99) // 100 - 1 for percent in PERCENTILES.values()])
        values = self._ranks.at(bounds[:-1] + places) & LONG
        figures = zip(counts.tolist(), totals.tolist(), *values.tolist())
        names = [*self._keys, "count", "total_ns", *PERCENTILES]
        entries: list[dict[str, Any]] = [
            dict(zip(names, label + row)) for label, row in zip(self._groups, figures)
        ]
        for group, long in self._long.items():
            entry, long = entries[group], sorted(long)
            entry["total_ns"] += sum(long) - LONG * len(long)
            for name, place in zip(PERCENTILES, places[:, group].tolist()):
                if entry[name] == LONG:
                    entry[name] = long[place - entry["count"]]
        return sorted(entries, key=lambda entry: (-entry["total_ns"], -entry["count"]))

    def histograms(self, entries: list[dict[str, Any]], bins: int) -> list[tuple[Array, Array]]:
        """Each entry's counts and edges, on a log scale from its least duration to its greatest."""
        if not entries:
            return []
        groups = [self._groups[tuple(entry[name] for name in self._keys)] for entry in entries]
        floors = np.array(groups, np.int64) << DURATION_BITS
        firsts = self._ranks.below(floors)
        lows = np.maximum(self._ranks.at(firsts) & LONG, 1)
        highs = np.maximum([float(entry["max_ns"]) for entry in entries], lows * 1.01)
        edges = np.geomspace(lows, highs, bins + 1, axis=1)
        inner = np.ceil(np.minimum(edges[:, 1:-1], LONG)).astype(np.int64)
        below = self._ranks.below(floors[:, None] + inner) - firsts[:, None]
        return [
            (np.diff([0, *counts, entry["count"]]), own)
            for entry, counts, own in zip(entries, below, edges)
        ]
