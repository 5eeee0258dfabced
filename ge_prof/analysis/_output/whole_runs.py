"""A model's operator time for one run. Runs that were cut, or that faulted, are left out."""

from __future__ import annotations

from collections import Counter
from typing import Any

import numpy as np

from ge_prof.analysis._columns.table import Table, distinct, group_rows, text
from ge_prof.analysis._decode.operators import COLLECTIVE, OPERATOR

Key = tuple[Any, ...]


class WholeRuns:
    """Takes each device's work in order of start. `keys` are columns of text."""

    def __init__(self, *keys: str) -> None:
        self._keys = keys
        self.counts, self._totals = Counter[Key](), Counter[Key]()
        self._latest: dict[Key, set[int]] = {}  # the runs that the next batch may go on with

    def add(self, work: Table) -> None:
        # A collective of no model's is in a step of an export, and is mostly a wait for others.
        counts = (work["role"] == OPERATOR) | (work["role"] == COLLECTIVE) & (work["model_id"] >= 0)
        rows = np.flatnonzero((work["whole_run"] >= 0) & counts)
        if not len(rows):
            return
        labels, ids = [text(work, key)[rows] for key in self._keys], work["model_id"][rows]
        codes, examples = group_rows([ids, *(label.codes for label in labels)])
        durations, runs = work["duration_ns"][rows], work["whole_run"][rows]
        place = text(work, "capture").labels[0], int(work["device"][0])
        for code, key in enumerate(zip(*(label[examples].values() for label in labels))):
            own, source = codes == code, (*place, int(ids[examples[code]]), key)
            seen = set(distinct(runs[own]).tolist())
            self.counts[key] += len(seen - self._latest.get(source, set()))
            self._totals[key] += int(durations[own].sum())
            self._latest[source] = seen

    def mean_ns(self, *key: object) -> int | None:
        return round(self._totals[key] / self.counts[key]) if self.counts[key] else None
