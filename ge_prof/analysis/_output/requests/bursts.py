"""Kept requests that have one cause, taken together."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

from ge_prof.analysis._columns.histograms import MIDDLES
from ge_prof.analysis._columns.table import Entry
from ge_prof.analysis._decode.sources import Sources
from ge_prof.analysis._output.requests.causes import stuck_in
from ge_prof.analysis._output.requests.evidence import overdue_ns
from ge_prof.analysis._output.requests.stacks import function_of, line_of
from ge_prof.analysis._output.served import add_series, by_minute
from ge_prof.analysis._store.window import Window

LEAST_IN_BURST, LONGEST_COUNTED_NS = 3, 3600 * 10**9
OF_WHOLE_PROCESS = ("gc", "gil", "cpu", "event_loop")  # these reach across routes


def slowness(request: Entry) -> int:
    """A long answer that flowed well is not slow."""
    waits = request["first_chunk_ns"], request["longest_pause_ns"]
    return int(max(waits) if waits[0] else request["duration_ns"])


def is_overdue(request: Entry) -> bool:
    if request["first_chunk_ns"]:
        return slowness(request) > overdue_ns(request["usual_first_chunk_ns"])
    is_sampled = any(part["kind"] in ("code", "gil") for part in request["parts"])
    return bool(is_sampled or request["duration_ns"] > overdue_ns(request["usual_ns"]))


def _identity(part: Entry) -> tuple[Any, ...]:
    kind, code = part["kind"], part if part["kind"] == "code" else part.get("code", {})
    if kind == "gil" or (kind == "event_loop" and part["whose"] != "own"):
        return kind, function_of(part.get("holder"))
    name = None if kind in ("code", "event_loop") else part["name"]
    where = line_of if code.get("state") == "waited" else function_of
    return kind, part.get("whose"), name, None if kind == "execution" else where(part.get("stack"))


def _result(request: Entry) -> str:
    """One in which ACL failed is listed with the failures, whatever it answered."""
    return "failed" if request["acl_errors"] and request["result"] == "ok" else request["result"]


def _cause(request: Entry) -> tuple[Any, ...]:
    if _result(request) == "failed":
        errors = tuple((x["call"], x["code"]) for x in request["acl_errors"][:1])
        return request["result"], request["route"], request["error"], errors
    is_hung = request["result"] == "unfinished"
    part = stuck_in(request["parts"]) if is_hung else next(iter(request["parts"]), None)
    route = None if request["cause"] in OF_WHOLE_PROCESS else request["route"]
    state = (request["pid"], request["examined"]) if is_hung else is_overdue(request)
    slow_operator = next((x["name"] for x in request["operators"] if x["usual_ns"]), None)
    return request["result"], route, state, part and _identity(part), slow_operator


def _count_slow(sources: Sources, bursts: list[Entry]) -> None:
    """The minutes' histograms know of those that were not kept."""
    windows = [Window(one["first_ns"], one["last_ns"] + 1) for one in bursts]
    whole = Window(min(x.since for x in windows), max(x.until for x in windows))
    items = (
        ((place, key), series)
        for monitor in sources.monitors
        for minute, key, series in by_minute(sources, monitor, whole, windows)
        for place, (since, until) in enumerate(windows)
        if key in bursts[place]["least_ns"]
        and minute["start_ns"] < until
        and minute["end_ns"] >= since
    )
    for key, one in add_series(items, sources.warn).items():
        place, route = key
        burst = bursts[int(place)]  # type: ignore[call-overload]
        burst["slow"] += int(one.buckets[burst["least_ns"][route] < MIDDLES].sum())


def _burst(group: list[Entry]) -> Entry:
    least_ns: dict[tuple[str, str], int] = {}
    for one in (x for x in group if x["usual_ns"] and x["result"] == "ok" and is_overdue(x)):
        if one["first_chunk_ns"]:
            continue
        key, ns = (one["kind"], one["route"]), overdue_ns(one["usual_ns"])
        least_ns[key] = min(least_ns.get(key, ns), ns)
    return {
        "count": len(group) + sum(one["left_out"] for one in group),
        "first_ns": min(one["start_ns"] for one in group),
        "last_ns": max(one["start_ns"] + one["duration_ns"] for one in group),
        "routes": len({one["route"] for one in group}),
        "least_ns": least_ns,
        "slow": 0,
    }


def in_bursts(sources: Sources, requests: list[Entry], most: int) -> list[Entry]:
    """The `most` slowest, as many that failed and as many unfinished. One that stands for a burst
    has `burst`, and is its slowest, or its slowest with operators.
    Ordinary requests are joined only to make room."""
    groups = defaultdict(list)
    for request in requests:
        groups[_cause(request)].append(request)
    rows: dict[str, list[Entry]] = defaultdict(list)
    for group in groups.values():
        first = next((one for one in group if one["operators"]), group[0])
        is_notable = _result(first) != "ok" or (is_overdue(first) and first["cause"] != "unknown")
        joins = (
            len(group) >= LEAST_IN_BURST if is_notable else len(requests) > most and len(group) > 1
        )
        rows[_result(first)] += [first | {"burst": _burst(group)}] if joins else group
    rows["ok"].sort(key=lambda row: (not is_overdue(row), -slowness(row)))
    rows["failed"].sort(key=lambda row: -row.get("burst", {}).get("last_ns", row["start_ns"]))
    shown = [row for some in rows.values() for row in some[:most]]
    bursts = (row["burst"] for row in shown if row.get("burst", {}).get("least_ns"))
    if counted := [x for x in bursts if x["last_ns"] - x["first_ns"] <= LONGEST_COUNTED_NS]:
        _count_slow(sources, counted)
    return sorted(shown, key=lambda row: -slowness(row))


def by_cause(requests: list[Entry]) -> list[Entry]:
    """The time of those that were overdue, the most first. Each has its longest part, as `part`."""
    groups = defaultdict(list)
    for request in filter(is_overdue, requests):
        for part in request["parts"]:
            groups[_identity(part)].append((part, request))
    totals = []
    for group in groups.values():
        part, request = max(group, key=lambda item: item[0]["duration_ns"])
        stack = part.get("holder") or part.get("stack")
        totals.append(
            {
                "cause": part["kind"],
                "line": line_of(stack),
                "duration_ns": sum(one["duration_ns"] for one, _ in group),
                "requests": len({id(one) for _, one in group}),
                "routes": sorted({str(one["route"]) for _, one in group}),
                "worst_id": request["id"],
                "part": part,
            }
        )
    return sorted(totals, key=lambda total: -total["duration_ns"])
