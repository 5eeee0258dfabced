"""How each operator uses the cores over all its runs: its pipes, and the cores that it leaves."""

from __future__ import annotations

from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np

from ge_prof.analysis._columns.groups import Grouped, Label
from ge_prof.analysis._columns.table import Array, Entry, Table
from ge_prof.analysis._decode.cores import CORES, PIPES, RATIOS

# Now and then a counter is wrong by orders of magnitude: 50 cores at 2 GHz give 100 cycles a ns.
MOST_CYCLES_PER_NS = 1000


class Sums(NamedTuple):
    pipes: dict[Label, Array]  # for each of RATIOS: its runs' busy time, and their whole time
    idle_cores_ns: dict[Label, int]


def pipe_sums(operators: Table, grouped: Grouped) -> Sums:
    labels, codes, durations = grouped
    sums, has_any = np.zeros((len(labels), len(RATIOS), 2)), False
    for core in CORES:
        cycles = operators[f"{core} cycles"]
        if not len(codes) or cycles.max() <= 0:
            continue
        has_any, weights = True, durations * (cycles <= MOST_CYCLES_PER_NS * durations)
        for name in (f"{core} {pipe}" for pipe in PIPES):
            known = weights * (operators[name] >= 0)
            for side, values in enumerate((known * operators[name], known)):
                sums[:, RATIOS.index(name), side] = np.bincount(codes, values, len(labels))
    idle = operators["idle_cores_ns"]
    idle = np.bincount(codes, idle, len(labels)).astype(np.int64).tolist() if idle.any() else []
    return Sums(dict(zip(labels, sums)) if has_any else {}, dict(zip(labels, idle)))


class Pipes:
    def __init__(self) -> None:
        self._sums: dict[Label, Array] = defaultdict(lambda: np.zeros((len(RATIOS), 2)))
        self._idle_cores_ns: Counter[Label] = Counter()

    def add(self, sums: Sums) -> None:
        self._idle_cores_ns.update(sums.idle_cores_ns)
        for label, own in sums.pipes.items():
            self._sums[label] += own

    def of(self, op: Entry) -> Entry:
        """Its runs count by their length."""
        sums = self._sums.get(label := (op["model"], op["name"], op["type"], op["engine"]))
        pipes = [
            dict(zip(("core", "pipe"), name.split()), ratio=round(busy / whole, 4))
            for name, (busy, whole) in zip(RATIOS, [] if sums is None else sums.tolist())
            if whole
        ]
        can_tell = {"scalar", "mte2"} <= {one["pipe"] for one in pipes}  # not with other metrics
        bound = max(pipes, key=lambda one: one["ratio"]) if can_tell else None
        counted_ns = 0 if sums is None else min(int(sums[:, 1].max()), op["total_ns"])
        return {
            "pipes": pipes,
            "bound": bound,
            "counted_ns": counted_ns,
            "idle_cores_ns": self._idle_cores_ns[label],
        }
