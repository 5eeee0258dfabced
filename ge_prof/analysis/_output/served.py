"""What the monitors counted, for each model and each route; and the work in flight."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from ge_prof.analysis._columns.histograms import add_up, percentile
from ge_prof.analysis._columns.table import Array, Entry
from ge_prof.analysis._decode.acl_calls import device_call_name
from ge_prof.analysis._decode.sources import Sources
from ge_prof.analysis._store import abi
from ge_prof.analysis._store.monitor.files import MonitorFiles
from ge_prof.analysis._store.window import ALWAYS, Window

HISTOGRAMS_IN_MEMORY = 1 << 12
TIMED = (None, "to the wait", "launch only", "some launch only")

Key = tuple[Hashable, ...]


class Sum(NamedTuple):
    total: int  # with the failures
    failed: int
    total_ns: int
    max_ns: int
    buckets: Array
    timed: int  # as in records.h

    def figures(self) -> Entry:
        p50, p99 = (percentile(self.buckets, percent, self.max_ns) for percent in (50, 99))
        spread = {"p50_ns": p50, "p99_ns": p99, "max_ns": None if p50 is None else self.max_ns}
        return {"count": self.total, "failed": self.failed} | spread


def add_series(items: Iterable[tuple[Key, Entry]], warn: Callable[[str], None]) -> dict[Key, Sum]:
    figures: dict[Key, list[Any]] = {}
    waiting: list[tuple[Key, Any]] = []

    def add_waiting() -> None:
        places: dict[Key, int] = {}
        grouped = [(one, places.setdefault(key, len(places))) for key, one in waiting]
        sums, damaged = add_up(grouped, len(places))
        for key, counts in zip(places, sums):
            figures[key][4] += counts
        if damaged:
            warn("damaged histograms of the monitor's were left out of the percentiles")
        waiting.clear()

    for key, series in items:
        if series["count"]:
            own = figures.setdefault(key, [0, 0, 0, 0, 0, 0])
            own[0] += series["count"]
            own[1] += series["failed"]
            own[2] += series["total_ns"]
            own[3] = max(own[3], series["max_ns"])
            own[5] |= series.get("timed", 0)
            waiting.append((key, series["buckets"]))
            if len(waiting) == HISTOGRAMS_IN_MEMORY:
                add_waiting()
    add_waiting()
    return {key: Sum(*own) for key, own in figures.items()}


def _chosen(
    sources: Sources, monitor: MonitorFiles, is_whole: bool = False
) -> Callable[[Entry], Key | None]:
    """Gives a series' kind and name, or None if the filters leave it out."""
    known: dict[int, Key | None] = {}

    def key_of(series: Entry) -> Key | None:
        if (number := series["series"]) not in known:
            is_model = series["kind"] == "execution"
            # A minute's series leave out the path.
            name = sources.name_of(series) if is_whole else sources.name_in(monitor, series)
            is_wanted = sources.has_model(name) if is_model else not sources.selection.models
            is_wanted &= series["kind"] in ("request", "execution")
            known[number] = (series["kind"], name) if is_wanted else None
        return known[number]

    return key_of


def by_minute(
    sources: Sources, monitor: MonitorFiles, window: Window, parts: Sequence[Window] = ()
) -> Iterator[tuple[Entry, Key, Entry]]:
    key_of = _chosen(sources, monitor)
    for minute in monitor.minutes(window, parts):
        yield from ((minute, key, x) for x in minute["series"] if (key := key_of(x)))


def series_of(
    sources: Sources, monitor: MonitorFiles, window: Window
) -> Iterator[tuple[Key, Entry]]:
    """With no window the totals serve, which are exact even where old minutes have been deleted."""
    if window == ALWAYS and monitor.has_totals:
        key_of = _chosen(sources, monitor, is_whole=True)
        return ((key, x) for x in monitor.each_series() if (key := key_of(x)))
    return ((key, series) for _, key, series in by_minute(sources, monitor, window))


def sums(sources: Sources, window: Window) -> dict[Key, Sum]:
    items = (item for monitor in sources.monitors for item in series_of(sources, monitor, window))
    return add_series(items, sources.warn)


def all_sums(sources: Sources) -> dict[Key, Sum]:
    """Of the chosen processes, whatever the window and the models."""
    items = (
        ((series["kind"], sources.name_in(monitor, series)), series)
        for monitor in sources.monitors
        for series in monitor.series.values()
    )
    return add_series(items, sources.warn)


def _timing(timed: int) -> str | None:
    return "only queued" if timed & abi.TIMED_AS_QUEUED else TIMED[timed & 3]


def served(sources: Sources) -> list[Entry]:
    """Routes and then models, each the busiest first."""
    found = sums(sources, sources.selection.window)
    entries = [
        {"kind": kind, "name": name, "asynchronous": _timing(one.timed)} | one.figures()
        for (kind, name), one in found.items()
    ]
    return sorted(entries, key=lambda x: (x["kind"] != "request", -x["count"], str(x["name"])))


def name_of_work(sources: Sources, monitor: MonitorFiles, work: Entry) -> str | None:
    if work["kind"] == "device" and work["text"]:
        return device_call_name(work["text"])
    return work.get("text") if work["kind"] == "load" else sources.name_in(monitor, work)


def running(sources: Sources, with_dead: bool = True) -> list[Entry]:
    """Oldest first. `duration_ns` is up to when its process last wrote."""
    entries = []
    for monitor in sources.monitors:
        for work in monitor.running if with_dead or monitor.is_alive else ():
            name = name_of_work(sources, monitor, work)
            if work["kind"] == "request" and work.get("is_joined"):
                continue
            if sources.selection.window.holds(work["start_ns"]) and (
                not sources.selection.models
                or (work["kind"] != "request" and sources.has_model(name))
            ):
                whose = {"host": monitor.host, "pid": monitor.pid, "alive": monitor.is_alive}
                what = {"kind": work["kind"], "name": name, "id": work.get("id")}
                entries.append(
                    whose | what | {key: work[key] for key in ("start_ns", "duration_ns")}
                )
    return sorted(entries, key=lambda entry: entry["start_ns"])


def times_of(sources: Sources) -> list[int]:
    """The first and the last moments of what the monitors cover, within the window."""
    since, until = sources.selection.window
    times = [monitor.time_ns for monitor in sources.monitors if monitor.time_ns]
    tokens = {monitor.process for monitor in sources.monitors}
    times += [j.events[0]["time_ns"] for j in sources.journals if j.token in tokens]
    return [max(min(times), since), min(max(times), until)] if times else []
