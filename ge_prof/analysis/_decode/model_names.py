"""Which model an id stood for at a given time. The runtime reuses an id after an unload."""

from __future__ import annotations

import bisect
from collections.abc import Iterable
from typing import Optional

import numpy as np

from ge_prof.analysis._columns.table import Array, Text, factorize, look_up
from ge_prof.analysis._store import abi

Naming = tuple[int, int, Optional[str]]  # from this time on, this id has this name


class ModelNames:
    def __init__(self, *sources: Iterable[Naming]) -> None:
        """For each id, the first source that names it is believed."""
        namings: list[tuple[int, int, str]] = []
        for source in sources:
            known = {model_id for model_id, _, _ in namings}
            namings += [(i, time, name) for i, time, name in source if name and i not in known]
        self._namings: dict[int, list[tuple[int, str]]] = {}
        for model_id, time, name in sorted(namings, key=lambda naming: naming[1]):
            self._namings.setdefault(model_id, []).append((time, name))

    def all(self) -> set[str]:
        return {name for namings in self._namings.values() for _, name in namings}

    def at(self, ids: Array, times: Array) -> Text:
        """Each id's latest name at its time, else its first, else the id as text."""
        distinct_ids, groups = factorize(ids)
        labels: list[str | None] = []
        first_label = np.empty(len(distinct_ids), np.int32)
        renamed = []
        for group, model_id in enumerate(distinct_ids.tolist()):
            first_label[group] = len(labels)
            namings = self._namings.get(model_id, [])
            labels += [name for _, name in namings]
            if not namings:
                labels.append(None if model_id == abi.MSPROF_NO_MODEL else str(model_id))
            elif len(namings) > 1:
                renamed.append((group, [time for time, _ in namings[1:]]))
        codes = look_up(first_label, groups)
        if renamed:
            codes = codes.copy()
            order = np.argsort(groups, kind="stable")
            bounds = np.searchsorted(groups[order], np.arange(len(distinct_ids) + 1))
            for group, changes in renamed:
                rows = order[bounds[group] : bounds[group + 1]]
                codes[rows] += np.searchsorted(changes, times[rows], side="right").astype(np.int32)
        return Text.coded(codes, labels)

    def of_loads(self, ids: list[int], starts: list[int]) -> list[str | None]:
        """A load's name is reported during it or after it, so the next naming is the one."""
        names: list[str | None] = []
        for model_id, start in zip(ids, starts):
            namings = self._namings.get(model_id, [])
            place = bisect.bisect_left(namings, (start, ""))
            names.append(namings[min(place, len(namings) - 1)][1] if namings else None)
        return names
