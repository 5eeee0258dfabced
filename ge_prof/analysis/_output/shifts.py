"""Routes and models whose median has moved, and stayed there.

It must have moved by 1.5 times and 1 ms, and nine in ten periods on each side must agree, with
20 requests a side. A fall in the first three periods is taken for a warm-up. The 64 busiest are
examined.
"""

from __future__ import annotations

import statistics

from ge_prof.analysis._columns.table import Entry
from ge_prof.analysis._decode.sources import Sources
from ge_prof.analysis._output.traffic import MINUTE_NS, over_time

LEAST_RATIO, LEAST_CHANGE_NS = 1.5, 10**6
LEAST_IN_PERIOD, LEAST_EACH_SIDE, MOST_ASTRAY = 5, 20, 0.1
LEAST_PERIODS_BEFORE_FALL = 3  # or it may only have warmed up
JUST_BEFORE_NS, MOST_SERIES = 2 * MINUTE_NS, 64


def _split(periods: dict[int, Entry]) -> tuple[int, int, int] | None:
    """The first period at the new level, and the two levels."""
    timed = {
        n: x
        for n, x in periods.items()
        if x["count"] - x["failed"] >= LEAST_IN_PERIOD and x["p50_ns"]
    }
    places = sorted(timed)
    medians, counts = ([timed[n][key] for n in places] for key in ("p50_ns", "count"))
    found = []
    for at in range(1, len(places)):
        before, after = (int(statistics.median(side)) for side in (medians[:at], medians[at:]))
        low, high = sorted((before, after))
        is_clear = high >= max(low * LEAST_RATIO, low + LEAST_CHANGE_NS)
        is_founded = min(sum(counts[:at]), sum(counts[at:])) >= LEAST_EACH_SIDE
        if is_clear and is_founded and (after > before or at >= LEAST_PERIODS_BEFORE_FALL):
            is_new = [(ns * ns > low * high) == (after > before) for ns in medians]
            astray = is_new[:at].count(True), is_new[at:].count(False)
            if (
                is_new[-1]
                and astray[0] <= MOST_ASTRAY * at
                and astray[1] <= MOST_ASTRAY * (len(places) - at)
            ):
                found.append((sum(astray), places[at], before, after))
    return min(found)[1:] if found else None


def _moment(sources: Sources, key: tuple[str, str], start_ns: int, period_ns: int) -> int:
    """Within a long period, or the one before it, the minute."""
    if period_ns == MINUTE_NS:
        return start_ns
    times = over_time(
        sources, {key}, start_ns - 2 * period_ns, start_ns + period_ns, only_those=True
    )
    split = _split(times["periods"].get(key, {}))
    return int(times["start_ns"] + split[0] * times["period_ns"]) if split else start_ns


def _load_before(
    sources: Sources, key: tuple[str, str], since_ns: int, loads: list[Entry]
) -> Entry | None:
    """Not one that came before any of its work, as at the first start."""
    series = (x for monitor in sources.monitors for x in monitor.each_series())
    first_ns = min(
        (x.get("first_ns", 0) for x in series if (x["kind"], sources.name_of(x)) == key), default=0
    )
    near = [
        load
        for load in loads
        if max(since_ns - JUST_BEFORE_NS, first_ns) <= load["start_ns"] < since_ns + MINUTE_NS
    ]
    load = max(near, key=lambda x: (x["model"] == key[1], x["start_ns"]), default=None)
    return load and {name: load[name] for name in ("model", "pid", "start_ns")}


def shifts(sources: Sources, summary: Entry) -> list[Entry]:
    first_ns, last_ns = summary["first_ns"], summary["last_ns"]
    if not summary["served"] or first_ns // MINUTE_NS == last_ns // MINUTE_NS:
        return []
    busiest = sorted(summary["served"], key=lambda x: -x["count"])[:MOST_SERIES]
    times = over_time(sources, {(x["kind"], x["name"]) for x in busiest}, first_ns, last_ns)
    found = []
    for key, periods in times["periods"].items():
        if split := _split(periods):
            start_ns = times["start_ns"] + split[0] * times["period_ns"]
            since_ns = _moment(sources, key, start_ns, times["period_ns"])
            shift = {"kind": key[0], "name": key[1], "since_ns": since_ns}
            shift |= {"before_ns": split[1], "after_ns": split[2]}
            found.append(shift | {"load": _load_before(sources, key, since_ns, summary["loads"])})
    return sorted(found, key=lambda x: x["before_ns"] / x["after_ns"])
