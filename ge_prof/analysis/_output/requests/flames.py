"""The samples of kept work, added up for each route: as a tree, and in speedscope's format."""

from __future__ import annotations

import json
from collections import Counter, defaultdict
from typing import IO

from ge_prof.analysis._columns.table import Entry
from ge_prof.analysis._decode.sources import Sources
from ge_prof.analysis._output.requests.evidence import sampled_spans
from ge_prof.analysis._output.requests.slow import Choice, kept_work
from ge_prof.analysis._output.requests.stacks import line_of

MOST_REQUESTS = 2000
SCHEMA = "https://www.speedscope.app/file-format-schema.json"
STATES = {"waited": "waiting", "cpu": "no CPU", "gil": "the GIL", "event_loop": "the event loop"}

Frame = tuple[str, str, int, str]  # its function, file, line and kind: own, library, or a state
Stacks = Counter[tuple[Frame, ...]]


def _frames(span: Entry) -> tuple[Frame, ...]:
    """The last says what it was waiting for, unless it ran."""
    frames = [
        (f"{x['library']}: {x['function']}", x["file"], x["line"], "library")
        if x["library"]
        else (x["function"], x["file"], x["line"], "own")
        for x in span["stack"]
    ]
    state = span.get("state") or span["kind"]
    holder = (
        line_of(span["holder"]["stack"])
        if state in ("gil", "event_loop") and span["holder"]
        else None
    )
    if state in STATES or not frames:
        words = STATES.get(state, "running") + (f", held by {holder}" if holder else "")
        frames.append((f"({words})", "", 0, state))
    return tuple(frames)


def stacks_by_route(sources: Sources) -> dict[str, Stacks]:
    """The nanoseconds in each stack. The route with most comes first."""
    found: dict[str, Stacks] = defaultdict(Counter)
    for monitor, work in kept_work(sources, MOST_REQUESTS, True, Choice(), is_fair=True):
        name = f"loading {work.get('text')}" if work["kind"] == "load" else None
        for span in sampled_spans(work):
            found[name or str(sources.name_in(monitor, work))][_frames(span)] += span["busy_ns"]
    return dict(sorted(found.items(), key=lambda item: -sum(item[1].values())))


def boxes(stacks: Stacks, least_share: float) -> list[Entry]:
    """Each with its depth, and its left edge and width as shares of the whole."""
    widths: Counter[tuple[Frame, ...]] = Counter()
    for stack, ns in stacks.items():
        widths.update({stack[:depth]: ns for depth in range(len(stack) + 1)})
    whole, found = widths.pop(()), []
    edges: dict[tuple[Frame, ...], int] = {(): 0}  # of each box's next child
    for stack, ns in sorted(widths.items(), key=lambda item: (len(item[0]), -item[1])):
        edges[stack] = left = edges[stack[:-1]]
        edges[stack[:-1]] += ns
        if ns >= least_share * whole:
            box = {"depth": len(stack) - 1, "left": left / whole, "width": ns / whole, "ns": ns}
            found.append(box | dict(zip(("function", "file", "line", "kind"), stack[-1])))
    return found


def write_speedscope(routes: dict[str, Stacks], file: IO[str]) -> None:
    numbers: dict[Frame, int] = {}
    profiles = [
        {
            "type": "sampled",
            "name": route,
            "unit": "nanoseconds",
            "startValue": 0,
            "endValue": sum(stacks.values()),
            "samples": [[numbers.setdefault(x, len(numbers)) for x in stack] for stack in stacks],
            "weights": list(stacks.values()),
        }
        for route, stacks in routes.items()
    ]
    frames = [{"name": x[0]} | ({"file": x[1], "line": x[2]} if x[1] else {}) for x in numbers]
    document = {"$schema": SCHEMA, "exporter": "ge_prof", "name": "Slow requests"}
    json.dump(document | {"shared": {"frames": frames}, "profiles": profiles}, file)
