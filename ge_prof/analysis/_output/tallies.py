"""What each worker has added to the counters, so that none is missed or taken twice."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Hashable, Iterable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from ge_prof.analysis._columns.table import Entry
from ge_prof.analysis._decode.sources import Sources
from ge_prof.analysis._store.journal import Journal
from ge_prof.analysis._store.monitor.files import FILE_NAME, MonitorFiles, read_archives

MOST_NAMES = 256  # in an archive, as in archive.c


class Tally(NamedTuple):
    """Of a monitor, an archive or a journal. `series` may be asked for models alone."""

    facts: Entry
    series: Callable[[bool], Iterable[Entry]]


def _names_in(folder: Path) -> set[str] | None:
    with contextlib.suppress(OSError):
        return set(os.listdir(folder))
    return None


def _is_gone(monitor: MonitorFiles, names: set[str] | None) -> bool:
    return (
        names is not None
        and monitor.is_from_folder
        and not monitor.is_alive
        and monitor.name not in names
    )


def _of_journal(journal: Journal) -> Tally:
    failed = sum(load["result"] == "failed" for load in journal.loads.values())
    return Tally({"failed_loads": failed, "dropped": journal.dropped}, lambda _: ())


class Tallies:
    """Over many looks, it also keeps what has been deleted by hand, or cannot now be read."""

    def __init__(self) -> None:
        self._seen: dict[Hashable, Tally] = {}
        self._were_there: set[Hashable] = set()  # at the last look
        self._latest: set[str] = set()  # the newest name in each archive

    def look(self, sources: Sources) -> list[Tally]:
        # Totals that had gone before an archive is read are in it. It names those that go later.
        listed = {folder: _names_in(folder) for folder in sorted(sources.folders)}
        now: dict[Hashable, Tally] = {}
        warnings: list[str] = []
        for folder in listed:
            for facts, series, _ in read_archives(folder, sources.memo, warnings):
                now[folder, facts.get("time_ns")] = Tally(facts, partial(series, False))
        for warning in warnings:
            sources.warn(warning)
        latest = [list(map(str, one.facts.get("latest", ()))) for one in now.values()]
        pruned = {name for names in latest for name in names}
        has_overflowed = any(
            len(names) >= MOST_NAMES and self._latest.isdisjoint(names) for names in latest
        )
        self._latest = {names[0] for names in latest if names}
        for monitor in sources.monitors:
            is_archived = monitor.name in pruned or (
                has_overflowed and _is_gone(monitor, listed.get(monitor.folder))
            )
            if monitor.has_totals and not is_archived:
                now[monitor.name] = Tally(
                    monitor.totals | {"deaths": monitor.is_a_death}, monitor.each_series
                )
        monitored = {monitor.process for monitor in sources.monitors}
        monitored |= {match[4] for name in pruned if (match := FILE_NAME.fullmatch(name))}
        for journal in sources.journals:
            if not journal.is_monitored and journal.token not in monitored:
                now["journal", journal.token] = _of_journal(journal)
        kept = {
            key: one
            for key, one in self._seen.items()
            if not (
                isinstance(key, str)
                and (key in pruned or (has_overflowed and key in self._were_there))
            )
        }
        self._seen, self._were_there = kept | now, set(now)
        return list(self._seen.values())
