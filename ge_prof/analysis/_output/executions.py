"""What the summary takes from executions beyond their spread: failures, and each load's first."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

import numpy as np

from ge_prof.analysis._columns.table import Array, Entry, Table, group_rows, text
from ge_prof.analysis._decode.sources import Sources

LATER, LATEST = 1000, 2**63 - 1
NO_SPREAD = {"count": 0, "total_ns": 0, "p50_ns": None, "p99_ns": None, "max_ns": None}


class Failures:
    """`keys` are the text columns by which they are counted."""

    def __init__(self, *keys: str) -> None:
        self._keys = keys
        self._found: dict[tuple[Any, ...], Entry] = {}

    def add(self, failed: Table) -> None:
        failed = failed[np.argsort(failed["start_ns"], kind="stable")]
        groups, _ = group_rows([text(failed, key).codes for key in self._keys])
        _, firsts, counts = np.unique(groups, return_index=True, return_counts=True)
        np.add.at(totals := np.zeros(len(firsts), np.int64), groups, failed["duration_ns"])
        for first, count, total in zip(failed[firsts], counts.tolist(), totals.tolist()):
            key = tuple(first[name] for name in self._keys)
            found = self._found.setdefault(key, {"count": 0, "total_ns": 0, "first": first})
            found["count"] += count
            found["total_ns"] += total
            found["first"] = min(found["first"], first, key=lambda row: row["start_ns"])

    def merged(self, successes: list[Entry]) -> list[Entry]:
        """The entries of the successes, with the failures in their counts and totals alone."""
        entries = {tuple(entry[key] for key in self._keys): entry for entry in successes}
        entries = {key: entry | {"failed": 0, "error": None} for key, entry in entries.items()}
        for key, found in self._found.items():
            entry = entries.setdefault(key, dict(zip(self._keys, key)) | NO_SPREAD)
            entry |= {name: entry[name] + found[name] for name in ("count", "total_ns")}
            entry |= {"failed": found["count"], "error": found["first"]["error"]}
        return sorted(entries.values(), key=lambda entry: (not entry["failed"], -entry["total_ns"]))


class _Watched:
    """The earliest executions of one load that have been seen so far."""

    def __init__(self, load: Entry) -> None:
        self.load, self.until = load, load["unload_ns"] or LATEST
        self.starts: Array = np.empty(0, np.int64)
        self.durations: Array = np.empty(0, np.int64)

    def add(self, in_order: Table) -> None:
        bounds = np.searchsorted(in_order["start_ns"], [self.load["start_ns"], self.until])
        rows = np.flatnonzero(in_order["model_id"][slice(*bounds)] == self.load["model_id"])
        own = in_order[bounds[0] + rows[: LATER + 1]]
        starts = np.append(self.starts, own["start_ns"])
        kept = np.argsort(starts, kind="stable")[: LATER + 1]
        self.starts = starts[kept]
        self.durations = np.append(self.durations, own["duration_ns"])[kept]
        if len(kept) > LATER:
            self.until = int(self.starts[-1])


class FirstRuns:
    """Only a capture that was open when a load ended, and has lost nothing, has its first run."""

    def __init__(self, sources: Sources, loads: list[Entry]) -> None:
        self._watched: dict[str, list[_Watched]] = defaultdict(list)
        began = {c.path.name: c.host.folder.start_ns for c in sources.captures if not c.dropped}
        for load in loads:
            load["later_p50_ns"] = None
            end = load["start_ns"] + (load["duration_ns"] or 0)
            if load["result"] == "ok" and began.get(load["capture"], LATEST) <= end:
                self._watched[load["capture"]].append(_Watched(load))

    def add(self, executions: Table) -> None:
        starts, (capture,) = executions["start_ns"], text(executions, "capture").labels
        low, high = starts.min(), starts.max()
        watched = self._watched.get(str(capture), ())
        if due := [one for one in watched if one.load["start_ns"] <= high and low < one.until]:
            in_order = executions[np.argsort(starts, kind="stable")]
            for one in due:
                one.add(in_order)

    def fill_in(self) -> None:
        for one in (one for watched in self._watched.values() for one in watched):
            durations = one.durations.tolist()
            later = sorted(durations[1:])
            one.load["first_run_ns"] = durations[0] if durations else one.load["first_run_ns"]
            one.load["later_p50_ns"] = later[(len(later) - 1) // 2] if later else None
