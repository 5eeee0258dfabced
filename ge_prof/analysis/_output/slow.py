"""The requests that the monitors kept, each with where its time went."""

from __future__ import annotations

import heapq
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice
from typing import Any

from ge_prof.analysis._decode.sources import Sources
from ge_prof.analysis._output.causes import busy_meanwhile, parts_of, stuck_in
from ge_prof.analysis._output.served import all_sums
from ge_prof.analysis._store.monitor import Kept, MonitorFiles
from ge_prof.analysis._store.window import Window

LEAST_HANG_NS = 5 * 10**8  # anything younger is only work that the last snapshot happened to see
SAME_START_NS = 10**6

Entry = dict[str, Any]
Found = tuple[MonitorFiles, Entry]


def _has_requests(monitor: MonitorFiles) -> bool:
    """If so, its executions are explained as parts of those."""
    return any(series["kind"] == "request" for series in monitor.series.values())


def _is_a_requests(monitor: MonitorFiles, work: Entry) -> bool:
    """Whether a request in flight has it for its own, or may have."""
    return any(
        (request.get("examined") is False and request["start_ns"] <= work["start_ns"])
        or any(
            (span["kind"], span["whose"]) == (work["kind"], "own")
            and abs(request["start_ns"] + span["at_ns"] - work["start_ns"]) < SAME_START_NS
            for span in request["spans"]
        )
        for request in monitor.running
        if request["kind"] == "request"
    )


def _is_chosen(sources: Sources, monitor: MonitorFiles, work: Entry) -> bool:
    is_hung = work["result"] == "unfinished"
    if work["kind"] != "request" and (
        _is_a_requests(monitor, work) if is_hung else _has_requests(monitor)
    ):
        return False
    runs = (
        x for x in (work, *work["spans"]) if x["kind"] == "execution" and x.get("whose") != "other"
    )
    return not sources.selection.models or any(
        sources.has_model(sources.name_in(monitor, run)) for run in runs
    )


def _parsed(sources: Sources, kept: Iterable[tuple[Kept, MonitorFiles]]) -> Iterator[Found]:
    for one, monitor in kept:
        if (work := monitor.parse(one)) and _is_chosen(sources, monitor, work):
            yield monitor, work


def _unfinished(sources: Sources) -> Iterator[Found]:
    """A hang that began before the window and lasted into it is of interest too."""
    since, until = sources.selection.window
    for monitor in sources.monitors:
        for work in monitor.running:
            is_stuck = work["duration_ns"] >= LEAST_HANG_NS or monitor.totals.get("closed")
            overlaps = Window(since - work["duration_ns"], until).holds(work["start_ns"])
            if is_stuck and overlaps and _is_chosen(sources, monitor, work):
                yield monitor, work


def _explained(sources: Sources, usual: dict[Any, Entry], found: Found) -> Entry:
    monitor, work = found
    name_of = partial(sources.name_in, monitor)
    name = work.get("text") if work["kind"] == "load" else name_of(work)
    parts = parts_of(work, name_of)
    # What an unfinished request is in matters more than where its time has gone so far.
    blamed = stuck_in(parts) if work["result"] == "unfinished" else None
    cause = (blamed or next(iter(parts), {"kind": "unknown"}))["kind"]
    return {
        "id": work.get("id"),
        "kind": work["kind"],
        "route": name,
        "host": monitor.host,
        "pid": monitor.pid,
        "alive": monitor.is_alive,
        "closed": bool(monitor.totals.get("closed")),
        "start_ns": work["start_ns"],
        "duration_ns": work["duration_ns"],
        "usual_ns": usual.get((work["kind"], name), {}).get("p50_ns"),
        "result": work["result"],
        "error": work.get("error"),
        "cause": cause,
        "parts": parts,
        "examined": work["kind"] != "request" or work.get("examined") is not False,
        "meanwhile": busy_meanwhile(work, name_of) if cause == "unknown" else None,
    }


def slow_requests(sources: Sources, most: int, with_failures: bool) -> list[Entry]:
    """The `most` slowest, slowest first; `with_failures`, also as many of the latest that failed,
    and of the longest that are unfinished."""
    window = sources.selection.window
    kept = [(one, monitor) for monitor in sources.monitors for one in monitor.kept(window)]
    kept.sort(key=lambda item: item[0].duration_ns, reverse=True)
    hung = heapq.nlargest(most, _unfinished(sources), key=lambda found: found[1]["duration_ns"])
    chosen = hung + list(islice(_parsed(sources, kept), most))
    if with_failures:
        failed = sorted((x for x in kept if x[0].has_failed), key=lambda x: -x[0].start_ns)
        chosen += islice(_parsed(sources, failed), most)
    distinct = {(m.name, w["start_ns"], w["duration_ns"]): (m, w) for m, w in chosen}.values()
    ordered = sorted(distinct, key=lambda found: -found[1]["duration_ns"])
    usual = {key: one.figures() for key, one in all_sums(sources).items()}
    return [_explained(sources, usual, x) for x in (ordered if with_failures else ordered[:most])]
