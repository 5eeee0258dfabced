"""Which model an id stood for at a given time. The runtime reuses an id after an unload."""

from __future__ import annotations

import bisect
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any, Optional

import numpy as np

from ge_prof.analysis._columns.table import Array, Text, factorize, look_up
from ge_prof.analysis._store import abi

Naming = tuple[int, int, Optional[str]]  # from this time on, this id has this name
CLOCK_SLACK_NS = 10**5


def labelled(records: Iterable[Naming], loads: list[dict[str, Any]]) -> Iterator[Naming]:
    """A capture has only a model's name. The journal's load of that id by then has its label."""
    known = defaultdict(list)
    for load in sorted(loads, key=lambda load: load["start_ns"]):
        known[load["model_id"], load.get("name")].append(load)
    for (model_id, name), own in groupby(sorted(records, key=_who), _who):
        times, alike = sorted(time for _, time, _ in own), known.get((model_id, name), [])
        starts = [load["start_ns"] - CLOCK_SLACK_NS for load in alike]
        if len(times) == len(alike):
            places = list(range(len(alike)))
        else:
            places = [max(bisect.bisect(starts, time) - 1, 0) for time in times]
        for time, place in zip(times, places):
            yield model_id, time, alike[place]["model"] if alike else name


def _who(naming: Naming) -> tuple[int, str]:
    return naming[0], naming[2] or ""


class ModelNames:
    def __init__(self, *sources: Iterable[Naming], aliases: dict[int, int]) -> None:
        """For each id, the first source that names it is believed. An alias has its owner's."""
        namings: list[tuple[int, int, str]] = []
        for source in sources:
            known = {model_id for model_id, _, _ in namings}
            namings += [(i, time, name) for i, time, name in source if name and i not in known]
        self._namings: dict[int, list[tuple[int, str]]] = {}
        for model_id, time, name in sorted(namings, key=lambda naming: naming[1]):
            self._namings.setdefault(model_id, []).append((time, name))
        named = {alias: owner for alias, owner in aliases.items() if owner in self._namings}
        self._namings |= {alias: self._namings[owner] for alias, owner in named.items()}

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
