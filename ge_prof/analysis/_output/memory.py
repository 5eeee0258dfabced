"""Each worker's memory by the minute, where it has grown steadily, and who left it behind.

It has grown if the lowest reading of each fifth of the time is above the last, by a quarter of
the mean step; and in all by 16 MB and 2%. That takes five minutes. It is tried on the whole,
then on the latest half, and so on down to 12 minutes.

A route leaves memory behind if eight of its ended requests still hold some, and they are a
quarter of all or the device's memory has grown. That is a process's total, which a window and a
device's reset do not change.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from ge_prof.analysis._columns.table import Entry
from ge_prof.analysis._decode.sources import Sources
from ge_prof.analysis._store.monitor.files import MonitorFiles

KINDS = ("resident", "device")
STRETCHES, LEAST_NS, HOUR_NS = 5, 210 * 10**9, 3600 * 10**9
LEAST_BYTES, LEAST_SHARE, LEAST_OF_MEAN_STEP = 16 * 10**6, 0.02, 0.25
LEAST_LEAVERS, LEAST_SHARE_OF_ROUTE = 8, 0.25

Points = list[tuple[int, int]]  # moments, with bytes


def by_minute(sources: Sources, monitor: MonitorFiles) -> dict[str, Points]:
    readings = sorted(monitor.memory(sources.selection.window))
    return {
        kind: [(one[0], one[place]) for one in readings if one[place] >= 0]
        for place, kind in enumerate(KINDS, 1)
    }


def _rise(points: Points) -> Entry | None:
    """The lowest reading of each stretch is free of the work that was in flight. A cache that
    fills levels off, and a load is one step, so each must be a fair step above the last."""
    edges = [len(points) * n // STRETCHES for n in range(STRETCHES + 1)]
    lows = [min(points[a:b], key=lambda x: x[1]) for a, b in zip(edges, edges[1:])]
    (first_ns, first), (last_ns, last) = lows[0], lows[-1]
    least_step = LEAST_OF_MEAN_STEP * (last - first) / (STRETCHES - 1)
    is_steady = all(b[1] - a[1] >= least_step for a, b in zip(lows, lows[1:]))
    if not is_steady or last - first < max(LEAST_BYTES, LEAST_SHARE * first) or last_ns == first_ns:
        return None
    rise = {"since_ns": first_ns, "from_bytes": first, "to_bytes": points[-1][1]}
    return rise | {"bytes_an_hour": (last - first) * HOUR_NS // (last_ns - first_ns)}


def growth_of(points: Points) -> Entry | None:
    """Over all of them, or else their latest half, and so on while that is a fifth of an hour."""
    least_ns = LEAST_NS
    while len(points) >= STRETCHES and points[-1][0] - points[0][0] >= least_ns:
        if rise := _rise(points):
            return rise
        points, least_ns = points[len(points) // 2 :], HOUR_NS // 5
    return None


def _growth(sources: Sources) -> Iterator[Entry]:
    for monitor in sources.monitors:
        for kind, points in by_minute(sources, monitor).items():
            if rise := growth_of(points):
                yield {"kind": kind, "host": monitor.host, "pid": monitor.pid} | rise


def _left_behind(sources: Sources, growing: set[tuple[str, int]]) -> list[Entry]:
    """A few requests that filled a pool are left out, unless the memory keeps growing."""
    routes: dict[str, list[tuple[int, int]]] = defaultdict(list)
    for monitor in sources.monitors:
        if monitor.time_ns < sources.selection.window.since:
            continue
        for number, (requests, held) in monitor.totals.get("left_behind", {}).items():
            route = monitor.series.get(number)
            share = 0 if (monitor.host, monitor.pid) in growing else LEAST_SHARE_OF_ROUTE
            if route and requests >= max(LEAST_LEAVERS, share * route["count"]):
                routes[route["name"]].append((requests, held))
    found: list[Entry] = [
        {"route": route, "requests": sum(x[0] for x in all_), "bytes": sum(x[1] for x in all_)}
        for route, all_ in routes.items()
    ]
    return sorted(found, key=lambda x: -x["bytes"])


def memory_sections(sources: Sources) -> Entry:
    if sources.selection.models:
        return {"memory_growth": [], "left_behind": []}
    growth = sorted(_growth(sources), key=lambda x: -x["bytes_an_hour"])
    growing = {(x["host"], x["pid"]) for x in growth if x["kind"] == "device"}
    return {"memory_growth": growth, "left_behind": _left_behind(sources, growing)}
