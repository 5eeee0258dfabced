"""Which of an export's steps are whole runs."""

from __future__ import annotations

from collections import defaultdict

import numpy as np

from ge_prof.analysis._columns.table import Array, Table, group_rows
from ge_prof.analysis._decode.device import UNKNOWN
from ge_prof.analysis._decode.operators import COLLECTIVE
from ge_prof.analysis._store.window import Window

KEYS = ("device", "model_id", "iteration")


class Steps:
    def __init__(self) -> None:
        # For each device, model and step: its first start, its last, and its count of operators.
        self._seen: dict[tuple[int, ...], tuple[int, int, int]] = {}

    def add(self, work: Table) -> None:
        rows = np.flatnonzero((work["iteration"] >= 0) & (work["role"] <= COLLECTIVE))
        columns = [work[key][rows] for key in KEYS]
        codes, examples = group_rows(columns)
        counts, starts = np.bincount(codes), work["start_ns"][rows]
        starts, ends = starts[np.lexsort([starts, codes])], np.cumsum(counts)
        keys = zip(*(column[examples].tolist() for column in columns))
        figures = (x.tolist() for x in (starts[ends - counts], starts[ends - 1], counts))
        for key, first, last, count in zip(keys, *figures):
            known = self._seen.get(key, (first, last, 0))
            self._seen[key] = min(known[0], first), max(known[1], last), known[2] + count

    def cut(self, device: int, window: Window) -> dict[int, list[int]]:
        """Each model's steps that the window cuts; and its first and its last, if they have fewer
        operators than the one beside them."""
        models: dict[int, list[tuple[int, ...]]] = defaultdict(list)
        for (own, model, step), figures in sorted(self._seen.items(), key=lambda item: item[1]):
            models[model] += [(step, *figures)] * (own == device)
        found = {}
        for model, steps in models.items():
            pairs = [steps[:2], steps[:-3:-1]] if len(steps) > 1 else []
            found[model] = [end[0] for end, beside in pairs if end[3] < beside[3]]
            found[model] += [x[0] for x in steps if x[1] < window.since or x[2] >= window.until]
        return found


def whole_runs(work: Table, cut: dict[int, list[int]]) -> Array:
    runs: Array = work["iteration"]
    for model, steps in cut.items():
        runs = np.where((work["model_id"] == model) & np.isin(runs, steps), UNKNOWN, runs)
    return runs
