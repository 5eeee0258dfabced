"""The page's pictures of what the monitor saw: traffic over time, and the slowest requests."""

from __future__ import annotations

import math
import time
from os.path import basename

from ge_prof.analysis._decode.sources import Sources
from ge_prof.analysis._output import memory
from ge_prof.analysis._output.requests.flames import boxes, stacks_by_route
from ge_prof.analysis._output.requests.slow import slow_requests
from ge_prof.analysis._output.summary import Summary
from ge_prof.analysis._output.traffic import MINUTE_NS, over_time
from ge_prof.cli._views import tables
from ge_prof.cli._views.operator_words import operator_words, split_words
from ge_prof.cli._views.plain import time_of_day
from ge_prof.cli._views.tables import Row
from ge_prof.cli._views.words import describe_part, how_long, why

MAX_CHARTS, MAX_MARKS, MAX_REQUESTS, MAX_PARTS = 12, 200, 6, 6
LEAST_BOX, MEMORY_COLUMNS = 0.005, 120
LEAST_SHARE = 0.002  # of a request, for a part to be drawn


def _moment(ns: int) -> str:
    return time.strftime("%m-%d %H:%M", time.localtime(ns // 10**9))


def _chart(entry: Row, periods: dict[int, Row], times: Row) -> Row:
    """Heights are fractions: of the busiest period, and on a log scale of the latencies."""
    latencies = [max(x[key], 1) for x in periods.values() for key in ("p50_ns", "p99_ns") if x[key]]
    low, high = min(latencies, default=1) / 1.25, max(latencies, default=1) * 1.25
    most = max(period["count"] for period in periods.values())
    columns = []
    for place, period in sorted(periods.items()):
        column = period | {"left": place / times["count"], "height": period["count"] / most}
        column["when"] = _moment(times["start_ns"] + place * times["period_ns"])
        for key in ("p50", "p99"):
            ns = period[f"{key}_ns"]
            column[key] = math.log(ns / low) / math.log(high / low) if ns else None
        columns.append(column)
    scale = {"low": low, "high": high} if latencies else {"low": None, "high": None}
    return entry | {"columns": columns, "most": most} | scale


def traffic(sources: Sources, summary: Summary) -> Row | None:
    shown = summary["served"][:MAX_CHARTS]
    if not shown:
        return None
    keys = [(entry["kind"], entry["name"]) for entry in shown]
    times = over_time(sources, set(keys), summary["first_ns"], summary["last_ns"])
    start, length = times["start_ns"], times["count"] * times["period_ns"]
    loads = [load for load in summary["loads"][-MAX_MARKS:] if load["start_ns"] >= start]
    return {
        "title": tables.title("Latency and traffic over time", MAX_CHARTS, len(summary["served"])),
        "minutes": times["period_ns"] // (60 * 10**9),
        "width": 1 / times["count"],
        "axis": [_moment(start), _moment(start + length)],
        "loads": [
            load
            | {"left": (load["start_ns"] - start) / length, "when": time_of_day(load["start_ns"])}
            for load in loads
        ],
        "charts": [
            _chart(entry, times["periods"][key], times)
            for entry, key in zip(shown, keys)
            if key in times["periods"]
        ],
    }


def _step(part: Row, whole_ns: int) -> Row:
    """What is not explained has no one place, and is drawn from the start."""
    offset = min(part.get("offset_ns", 0), whole_ns - part["duration_ns"])
    name = part["name"] or "not explained"
    names = {
        "event_loop": "event loop",
        "load": f"loading {name}",
        "gil": "the GIL",
        "cpu": "no CPU",
    }
    name = names.get(part["kind"], part["name"] or part.get("state") or name)
    return part | {"name": name, "offset": offset, "words": describe_part(part)}


def _on_device(request: Row) -> list[str]:
    splits = [split_words(part) for part in request["parts"][:MAX_PARTS] if "device_ns" in part]
    return splits + list(map(operator_words, request["operators"][:MAX_PARTS]))


def slowest(sources: Sources) -> list[Row]:
    cards = []
    for request in slow_requests(sources, MAX_REQUESTS, with_failures=True):
        least_ns = LEAST_SHARE * request["duration_ns"]
        parts = [part for part in request["parts"][:MAX_PARTS] if part["duration_ns"] >= least_ns]
        parts.sort(key=lambda part: part.get("offset_ns", math.inf))
        words = {"when": time_of_day(request["start_ns"]), "how_long": how_long(request)}
        steps = [_step(part, request["duration_ns"]) for part in parts]
        cards.append(
            request
            | words
            | {"why": why(request), "steps": steps, "on_device": _on_device(request)}
        )
    return cards


def flames(sources: Sources) -> list[Row]:
    graphs = []
    for route, stacks in list(stacks_by_route(sources).items())[:MAX_CHARTS]:
        found = boxes(stacks, LEAST_BOX)
        for box in found:
            where = f" ({basename(box['file'])}:{box['line']})" if box["file"] else ""
            box |= {"name": box["function"] + where * (box["kind"] == "own"), "where": where}
        depth = max((box["depth"] for box in found), default=0) + 1
        graphs.append({"route": route, "ns": sum(stacks.values()), "boxes": found, "depth": depth})
    return graphs


def _memory_chart(points: memory.Points, first_ns: int, length_ns: int) -> Row:
    """Heights are fractions of the most, from nothing. Each column has its period's highest."""
    most = max(size for _, size in points)
    columns: dict[int, tuple[int, int]] = {}
    for ns, size in sorted(points, key=lambda point: point[1]):
        columns[min((ns - first_ns) * MEMORY_COLUMNS // length_ns, MEMORY_COLUMNS - 1)] = ns, size
    places = sorted(columns)
    return {
        "most": most,
        "last": points[-1][1],
        "columns": [
            {"left": a / MEMORY_COLUMNS, "width": (b - a) / MEMORY_COLUMNS, "bytes": columns[a][1]}
            | {"height": columns[a][1] / max(most, 1), "when": _moment(columns[a][0])}
            for a, b in zip(places, [*places[1:], MEMORY_COLUMNS])
        ],
    }


def memory_charts(sources: Sources, summary: Summary) -> list[Row]:
    """Workers whose memory has grown come first, and then the latest."""
    grown = {(x["host"], x["pid"]) for x in summary["memory_growth"]}
    ranked = sorted(sources.monitors, key=lambda x: ((x.host, x.pid) not in grown, -x.time_ns))
    cards = []
    for monitor in ranked[: MAX_CHARTS // 2]:
        for kind, points in memory.by_minute(sources, monitor).items():
            if points:
                first_ns, length_ns = points[0][0], points[-1][0] - points[0][0] + MINUTE_NS
                card = {
                    "pid": monitor.pid,
                    "kind": kind,
                    "axis": [_moment(first_ns), _moment(points[-1][0])],
                }
                cards.append(card | _memory_chart(points, first_ns, length_ns))
    return cards
