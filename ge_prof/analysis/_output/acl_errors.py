"""How often each call to ACL gave each code."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from ge_prof.analysis._columns.table import Entry
from ge_prof.analysis._decode.acl_calls import known_of
from ge_prof.analysis._decode.sources import Sources
from ge_prof.analysis._store.monitor.files import MonitorFiles
from ge_prof.analysis._store.window import ALWAYS, Window


def by_call_and_code(series: Iterable[Entry]) -> Counter[tuple[str, int]]:
    counts: Counter[tuple[str, int]] = Counter()
    for one in series:
        counts[one["name"], one["digest"] or 0] += one["count"]
    return +counts


def _series(monitor: MonitorFiles, window: Window) -> Iterable[Entry]:
    every: list[Entry] = monitor.totals.get("acl_errors", [])
    if window == ALWAYS or not every:
        return every
    return (
        x
        for minute in monitor.minutes(window)
        for x in minute["series"]
        if x["kind"] == "acl_error"
    )


def acl_errors(sources: Sources) -> list[Entry]:
    """The commonest first. They belong to no model."""
    monitors = () if sources.selection.models else sources.monitors
    counts = by_call_and_code(x for one in monitors for x in _series(one, sources.selection.window))
    return [
        {"call": call, "code": code, "count": count} | known_of(code)
        for (call, code), count in counts.most_common()
    ]
