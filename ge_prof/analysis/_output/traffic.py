"""Traffic and latency over time, from the monitors' minutes."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

from ge_prof.analysis._columns.table import Entry
from ge_prof.analysis._decode.sources import Sources
from ge_prof.analysis._output.served import add_series, by_minute
from ge_prof.analysis._store.window import Window

MINUTE_NS = 60 * 10**9
MOST_PERIODS = 120


def over_time(
    sources: Sources,
    names: set[tuple[str, str]],
    first_ns: int,
    last_ns: int,
    only_those: bool = False,
) -> Entry:
    """For each of those kinds and names, the figures of each period in which it had work. Unless
    `only_those` times are wanted, work outside them goes to the nearest period."""
    window = Window(first_ns, last_ns) if only_those else sources.selection.window
    start_ns = first_ns // MINUTE_NS * MINUTE_NS
    period_ns = ((last_ns - start_ns) // (MOST_PERIODS * MINUTE_NS) + 1) * MINUTE_NS
    count = (last_ns - start_ns) // period_ns + 1

    def period(minute: Entry) -> int:
        """The keeper ends a minute a little after the clock's, so its end is no guide."""
        middle = (minute["start_ns"] + minute["end_ns"]) // 2
        return int(min(max((middle - start_ns) // period_ns, 0), count - 1))

    items = (
        ((*key, period(minute)), series)
        for monitor in sources.monitors
        for minute, key, series in by_minute(sources, monitor, window)
        if key in names
    )
    periods: dict[Any, dict[Any, Entry]] = defaultdict(dict)
    for (kind, name, place), one in add_series(items, sources.warn).items():
        periods[kind, name][place] = one.figures()
    return {"start_ns": start_ns, "period_ns": period_ns, "count": count, "periods": periods}
