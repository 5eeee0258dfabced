"""The requests that the monitors kept, each with where its time went."""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, cached_property, partial
from itertools import count, islice
from typing import NamedTuple

from ge_prof.analysis._columns.table import Entry
from ge_prof.analysis._decode.acl_calls import errors_of
from ge_prof.analysis._decode.sources import Sources
from ge_prof.analysis._output.requests.causes import (
    busy_meanwhile,
    failed_meanwhile,
    parts_of,
    stuck_in,
)
from ge_prof.analysis._output.requests.device_logs import DeviceLogs
from ge_prof.analysis._output.requests.evidence import overdue_ns
from ge_prof.analysis._output.requests.joins import Found, Joins
from ge_prof.analysis._output.requests.operators import Explainer
from ge_prof.analysis._output.requests.phases import tokens_of
from ge_prof.analysis._output.served import Key, Sum, add_series, all_sums, name_of_work
from ge_prof.analysis._store.monitor.files import Kept, MonitorFiles, rank_of
from ge_prof.analysis._store.window import Window

LEAST_HANG_NS = 5 * 10**8  # anything younger is only work that the last snapshot happened to see
SAME_SPAN_NS = 10**6
MOST_LENDERS, MOST_OF_A_ROUTE, MOST_FAILURES = 16, 500, 1000


def _is_a_requests(monitor: MonitorFiles, work: Entry) -> bool:
    """Whether a request in flight has it for its own, or may have."""
    if "has_request" in work:
        return bool(work["has_request"])
    return any(
        (request.get("examined") is False and request["start_ns"] <= work["start_ns"])
        or any(
            (span["kind"], span["whose"]) == (work["kind"], "own")
            and abs(request["start_ns"] + span["at_ns"] - work["start_ns"]) < SAME_SPAN_NS
            for span in request["spans"]
        )
        for request in monitor.running
        if request["kind"] == "request"
    )


def _is_chosen(sources: Sources, monitor: MonitorFiles, work: Entry) -> bool:
    is_hung = work["result"] == "unfinished"
    if work["kind"] != "request" and is_hung and _is_a_requests(monitor, work):
        return False
    runs = (
        x for x in (work, *work["spans"]) if x["kind"] == "execution" and x.get("whose") != "other"
    )
    return not sources.selection.models or any(
        sources.has_model(sources.name_in(monitor, run)) for run in runs
    )


def parsed(sources: Sources, kept: Iterable[tuple[Kept, MonitorFiles]]) -> Iterator[Found]:
    for one, monitor in kept:
        if (work := monitor.parse(one)) and _is_chosen(sources, monitor, work):
            yield monitor, work


def unfinished(sources: Sources) -> Iterator[Found]:
    """A hang that began before the window and lasted into it is of interest too."""
    since, until = sources.selection.window
    for monitor in sources.monitors:
        is_final = monitor.totals.get("closed") or (
            monitor.has_died and monitor.totals.get("exact")
        )
        for work in monitor.running:
            silent_ns = work["duration_ns"] - work.get("stream", {}).get("last_ns", 0)
            is_stuck = is_final or silent_ns >= LEAST_HANG_NS
            overlaps = Window(since - work["duration_ns"], until).holds(work["start_ns"])
            if is_stuck and overlaps and _is_chosen(sources, monitor, work):
                yield monitor, work


class _Usual:
    """The median of a route or a model, as it was before some work began."""

    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self._of_worker = cache(self._medians)

    @cached_property
    def _overall(self) -> dict[Key, Sum]:
        return all_sums(self._sources)

    @cached_property
    def _ended(self) -> list[MonitorFiles]:
        ended = (monitor for monitor in self._sources.all_monitors if not monitor.is_alive)
        return sorted(ended, key=lambda monitor: -monitor.time_ns)

    def _medians(self, monitor: MonitorFiles) -> dict[Key, int | None]:
        items = (((x["kind"], self._sources.name_of(x)), x) for x in monitor.each_series())
        sums = add_series(items, self._sources.warn)
        return {key: one.figures()["p50_ns"] for key, one in sums.items()}

    def before(self, work: Entry, name: str | None) -> int | None:
        key = work["kind"], name
        if "usual_ns" not in work:  # format 1 knows only the median of all
            return self._overall[key].figures()["p50_ns"] if key in self._overall else None
        # A new worker has no past of its own, so those that it took over from lend theirs.
        earlier = (monitor for monitor in self._ended if monitor.time_ns <= work["start_ns"])
        lent = (self._of_worker(monitor).get(key) for monitor in islice(earlier, MOST_LENDERS))
        return work["usual_ns"] or next(filter(None, lent), None)


def _explained(sources: Sources, usual: _Usual, found: Found) -> Entry:
    monitor, work = found
    name_of = partial(sources.name_in, monitor)
    name = name_of_work(sources, monitor, work)
    parts, stream = parts_of(work, name_of), work.get("stream", {})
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
        "usual_ns": usual.before(work, name),
        "first_chunk_ns": stream.get("first_ns"),
        "usual_first_chunk_ns": stream.get("usual_ns"),
        "longest_pause_ns": stream.get("pause_ns"),
        **tokens_of(work),
        "result": work["result"],
        "error": work.get("error"),
        "acl_errors": errors_of(work)
        + [x for one in work.get("elsewhere", ()) for x in one["acl_errors"]],
        "operators": [x for part in parts for x in part.get("operators", ())],
        "capture": work.get("capture"),
        "left_out": work.get("left_out", 0),
        "left_out_is_mixed": work.get("left_out_is_mixed", False),
        "trace_id": work.get("trace_id"),
        "parent_span_id": work.get("parent_span_id"),
        "cause": cause,
        "parts": parts,
        "examined": work["kind"] != "request" or work.get("examined") is not False,
        "meanwhile": busy_meanwhile(work, name_of) if cause == "unknown" else None,
        "failed_meanwhile": failed_meanwhile(work, name_of),
    }


def _failures_in_turns(kept: list[tuple[Kept, MonitorFiles]]) -> list[tuple[Kept, MonitorFiles]]:
    """The latest of each kind, then the next latest of each, so that no kind hides another."""
    failed = sorted((x for x in kept if x[0].failure is not None), key=lambda x: -x[0].start_ns)
    turns: dict[bytes | None, Iterator[int]] = defaultdict(count)
    return sorted(failed, key=lambda x: next(turns[x[0].failure]))


def _routes_in_turns(kept: list[tuple[Kept, MonitorFiles]]) -> list[tuple[Kept, MonitorFiles]]:
    """The slowest of each route, then the next slowest of each, so that none hides another."""
    turns: dict[bytes | None, Iterator[int]] = defaultdict(count)
    with_turns = ((next(turns[one[0].name]), one) for one in kept)
    return [one for turn, one in sorted(with_turns, key=lambda x: x[0]) if turn < MOST_OF_A_ROUTE]


class Choice(NamedTuple):
    """Which work is wanted. A route may be given with its method or without."""

    id: str | None = None
    routes: Sequence[str] = ()

    def takes(self, route: str | None, given: str | None) -> bool:
        is_of_route = not self.routes or any(
            route and wanted in (route, route.partition(" ")[2]) for wanted in self.routes
        )
        return is_of_route and self.id in (None, given)

    def may_take(self, kept: Kept) -> bool:
        texts = [x.decode("utf-8", "replace") for x in (kept.name, kept.id) if x is not None]
        return not texts or self.takes(*texts)


def _key(found: Found) -> tuple[str, int, int]:
    return found[0].name, found[1]["start_ns"], found[1]["duration_ns"]


def kept_work(
    sources: Sources, most: int, with_failures: bool, choice: Choice, is_fair: bool = False
) -> list[Found]:
    """The `most` slowest, slowest first, or if it `is_fair`, as many from the routes in turn;
    `with_failures`, also as many of the latest that failed, and of the longest unfinished."""

    def wanted(found: Iterable[Found]) -> Iterator[Found]:
        return (x for x in found if choice.takes(x[1].get("name"), x[1].get("id")))

    window = sources.selection.window
    kept = [(one, monitor) for monitor in sources.monitors for one in monitor.kept(window)]
    kept = kept if choice == Choice() else [x for x in kept if choice.may_take(x[0])]
    kept.sort(key=lambda item: item[0].rank_ns, reverse=True)
    chosen = heapq.nlargest(most, wanted(unfinished(sources)), key=lambda x: x[1]["duration_ns"])
    chosen += islice(wanted(parsed(sources, _routes_in_turns(kept) if is_fair else kept)), most)
    if with_failures:
        chosen += islice(
            wanted(parsed(sources, _failures_in_turns(kept))), min(most, MOST_FAILURES)
        )
    distinct = {_key(one): one for one in chosen}.values()
    ordered = sorted(distinct, key=lambda found: -rank_of(found[1]))
    return ordered if with_failures else ordered[:most]


def _look_at_devices(sources: Sources, found: list[Found], is_thorough: bool) -> None:
    logs = DeviceLogs(sources, is_thorough)
    for monitor, work in found:
        if "raw_ns" in work and work["kind"] != "load":
            first_ns = min(
                (
                    x["at_ns"]
                    for x in work["spans"]
                    if x["whose"] == "own" and x["kind"] in ("execution", "device")
                ),
                default=0,
            )
            since_ns, until_ns = work["raw_ns"] + first_ns, work["raw_ns"] + work["duration_ns"]
            if log := logs.around(monitor, since_ns, until_ns):
                Explainer(logs, log, work, partial(sources.name_in, monitor)).explain()
    if logs.left_out:
        sources.warn(
            f"{logs.left_out:,} of the quicker ones were not looked up in their captures; "
            "narrow it with --since, or in `slow` with --id"
        )


def _as_span(other: Entry, request: Entry) -> Entry:
    return {"at_ns": other["start_ns"] - request["start_ns"], "for_ns": other["duration_ns"]}


def _as_elsewhere(other: Entry, request: Entry) -> Entry:
    where = {
        "pid": other["pid"],
        "has_died": other["result"] == "unfinished" and not other["alive"],
    }
    span = {"kind": "elsewhere", "whose": "own", "where": where} | _as_span(other, request)
    return span | {key: other[key] for key in ("parts", "acl_errors")}


def _as_step(other: Entry, step: Entry, request: Entry) -> Entry:
    found = {"model": other["route"], "shapes": step.get("text"), "ids": step["ids"]}
    found |= {"pid": other["pid"], "duration_ns": other["duration_ns"]} | _as_span(other, request)
    part = stuck_in(other["parts"]) or next(iter(other["parts"]), {"kind": "unknown"})
    return found | {
        "part": part,
        "is_overdue": other["duration_ns"] > overdue_ns(other["usual_ns"]),
    }


def _is_an_ordinary_share(work: Entry) -> bool:
    """Of a request in another process, which is the one to be listed."""
    is_share = work["kind"] == "request" and work.get("is_joined") and work["result"] == "ok"
    return bool(
        is_share and not work["acl_errors"] and work["duration_ns"] <= overdue_ns(work["usual_ns"])
    )


def explanations(
    sources: Sources, found: list[Found], is_thorough: bool = False
) -> list[tuple[Found, Entry]]:
    """Work that was done for one of the requests in another process is a part of that one."""
    joins, usual = Joins(sources, found), _Usual(sources)
    joined = [(x[1], joins.elsewhere(*x), joins.steps(x[1])) for x in joins.requests]
    others = {_key(x): x for _, elsewhere, steps in joined for x in elsewhere + steps}
    _look_at_devices(sources, found + list(others.values()), is_thorough)
    known = {key: _explained(sources, usual, one) for key, one in others.items()}
    told = set()
    for request, elsewhere, steps in joined:
        request["elsewhere"] = [_as_elsewhere(known[_key(x)], request) for x in elsewhere]
        request["steps"] = [_as_step(known[_key(x)], x[1], request) for x in steps]
        told |= {_key(x) for x in elsewhere if x[1]["result"] == "ok" or request["result"] != "ok"}
        told |= {_key(x) for x in steps if x[1]["result"] == "ok"}
    return [
        (x, _explained(sources, usual, x))
        for x in found
        if _key(x) not in told and not _is_an_ordinary_share(x[1])
    ]


def explained(sources: Sources, found: list[Found]) -> list[Entry]:
    return [entry for _, entry in explanations(sources, found)]


def slow_requests(sources: Sources, most: int, with_failures: bool) -> list[Entry]:
    return explained(sources, kept_work(sources, most, with_failures, Choice()))
