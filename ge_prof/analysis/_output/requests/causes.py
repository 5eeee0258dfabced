"""A kept request's parts: where its time went. They add up to the whole."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

from ge_prof.analysis._columns.table import Entry
from ge_prof.analysis._decode.acl_calls import device_call_name
from ge_prof.analysis._output.requests.evidence import spans_of
from ge_prof.analysis._output.requests.intervals import overlap
from ge_prof.analysis._output.requests.stacks import function_of, line_of
from ge_prof.analysis._output.requests.timeline import CALLS, claims, density

LEAST_SHARE_OF_HINT, LEAST_THROTTLED = 0.5, 0.25
LEAST_BESIDE_PHASE_NS = 5 * 10**8
FLAGS = ("first", "failed", "open")
PHASES, OF_A_STEP = (
    ("queue", "prefill", "decode"),
    ("model", "pid", "shapes", "duration_ns", "part"),
)

NameOf = Callable[[Entry], "str | None"]
Weighed = list[tuple[Entry, float]]


def _identity(span: Entry, name_of: NameOf) -> tuple[Any, ...]:
    """Spans with the same one make one part. A run goes by its function, a wait by its line."""
    kind = span["kind"]
    if kind == "code":
        where = function_of if span["state"] == "ran" else line_of
        return kind, span["state"], where(span["stack"])
    if kind == "gil":
        return kind, function_of(span["holder"] and span["holder"]["stack"])
    if kind == "cpu":
        return kind, span["text"] == "stopped"
    if kind == "elsewhere":
        return kind, id(span)
    if kind == "device":
        return kind, span["text"], tuple(span["models"])
    return kind, span["whose"], name_of(span) if kind == "execution" else span.get("text")


def _grouped(items: Iterable[tuple[Entry, float]], key: Callable[[Entry], Any]) -> list[Weighed]:
    """The heaviest group first, and in each, its heaviest."""
    groups = defaultdict(list)
    for item in sorted(items, key=lambda item: -item[1]):
        groups[key(item[0])].append(item)
    return sorted(groups.values(), key=lambda group: -sum(ns for _, ns in group))


def _name(spans: Weighed, name_of: NameOf) -> str | None:
    span = spans[0][0]
    if span["kind"] == "cpu":  # the kernel counts a throttling late, so it is often missed at first
        throttled = sum(ns for one, ns in spans if one["text"] == "throttled")
        is_throttled = throttled > LEAST_THROTTLED * sum(ns for _, ns in spans)
        return "throttled" if is_throttled else str(span["text"])
    if span["kind"] == "gc":
        return "garbage collection"
    if span["kind"] == "device":
        return device_call_name(span["text"])
    return name_of(span) if span["kind"] == "execution" else span.get("text")


def _commonest(spans: Weighed, stack_of: Callable[[Entry], Any]) -> Entry | None:
    """One at the line where most of the time was; for unfinished work, where it is now."""
    known = [(span, ns) for span, ns in spans if stack_of(span)]
    groups = _grouped(known, lambda span: line_of(stack_of(span)))
    now = (span for span, _ in known if span.get("open") and "times" in span)
    return next(now, groups[0][0][0] if groups else None)


def _stacks(spans: Weighed) -> Entry:
    found: Entry = {}
    if own := _commonest(spans, lambda span: span.get("stack")):
        found["stack"] = own["stack"]
    kind = spans[0][0]["kind"]
    if kind == "code":
        found |= {"name": line_of(found.get("stack")), "state": spans[0][0]["state"]}
        found["mostly"] = _grouped(spans, lambda span: span.get("mostly"))[0][0][0].get("mostly")
        beside = _commonest(spans, lambda span: span["others"] and span["others"][0]["stack"])
        found["others"] = beside["others"] if beside else []
    elif kind == "gil" or (kind == "event_loop" and spans[0][0]["whose"] != "own"):
        held = _commonest(spans, lambda span: span.get("holder") and span["holder"]["stack"])
        holder = held["holder"] if held else {}
        found |= {"holder": holder.get("stack"), "holder_request": holder.get("request")}
        found |= {"name": line_of(holder.get("stack"))} if kind == "gil" else {}
    if keeping := next((span for span, _ in spans if span.get("gil_thread")), None):
        found |= {"gil_thread": keeping["gil_thread"], "thread": keeping["thread"]}
    return found


def _on_device(spans: list[Entry], duration_ns: int) -> Entry:
    """What a capture has of them. Its time is split only if that is known of all."""
    known = [span["on_device"] for span in spans if "on_device" in span]
    if not known:
        return {}
    found: Entry = {
        key: [x for one in known for x in one.get(key, ())]
        for key in ("operators", "last_operators")
    }
    if len(known) == len(spans) and all("device_ns" in one for one in known):
        device_ns = min(sum(one["device_ns"] for one in known), duration_ns)
        waiting_ns = min(sum(one["waiting_ns"] for one in known), duration_ns - device_ns)
        found |= {
            "device_ns": device_ns,
            "waiting_ns": waiting_ns,
            "host_ns": duration_ns - device_ns - waiting_ns,
        }
    return found


def _part(spans: Weighed, name_of: NameOf) -> Entry:
    span = spans[0][0]
    part = {"kind": span["kind"], "name": _name(spans, name_of), "whose": span["whose"]}
    part["duration_ns"] = int(sum(ns for _, ns in spans))
    part["shapes"] = span.get("text") if span["kind"] == "execution" else None
    distinct = {id(one): one for one, ns in spans if ns and "times" not in one}
    part["count"] = sum(one.get("count", 1) for one in distinct.values())
    part["offset_ns"] = max(min(one["at_ns"] for one, _ in spans), 0)
    part |= {flag: any(one.get(flag) for one, _ in spans) for flag in FLAGS}
    if span["kind"] == "execution":
        part |= {
            "new_shape": span.get("new_shape", False),
            "is_launch": span.get("is_launch", False) and span["whose"] == "own",
        }
        part["is_upper_bound"] = span.get("is_awaited_launch", False) and not part["is_launch"]
        part["is_average"] = span.get("is_average", False) and part["is_upper_bound"]
        part["is_queued"] = span.get("is_queued", False)
        part["is_batch"] = span.get("is_joined", False)
    if span["kind"] in PHASES:
        part["tokens"] = sum(one.get("tokens", 0) for one in distinct.values()) or None
        part["step"] = span.get("step") and {key: span["step"][key] for key in OF_A_STEP}
    if span["kind"] == "device":
        part["bytes"] = sum(one.get("amount", 0) for one in distinct.values()) or None
        part["models"] = [name_of({"kind": "execution", "series": n}) for n in span["models"]]
    for one in (one for one, _ in spans if one.get("open")):
        is_sampled = "times" in one
        part["open_ns"] = one["busy_ns"] if is_sampled else one["for_ns"] + min(one["at_ns"], 0)
    return part | _stacks(spans) | _on_device(list(distinct.values()), part["duration_ns"])


def _code_within(seen: Weighed, name_of: NameOf) -> Entry:
    """For a part that encloses code: that which took longest, or in which it now is."""
    parts = [_part(group, name_of) for group in _grouped(seen, lambda x: _identity(x, name_of))]
    code = next((part for part in parts if part["open"]), parts[0] if parts else None)
    return {"code": code} | ({"stack": code["stack"]} if "stack" in code else {}) if code else {}


def _is_unusual(part: Entry, usual_ns: int) -> bool:
    """Whether it cannot be only a piece of the ordinary work."""
    if part["kind"] == "code" or (
        part["kind"] in PHASES and part["name"] not in ("prefill", "decode")
    ):
        return bool(part["duration_ns"] > usual_ns)
    return part["kind"] in ("cpu", "gil", "gc") or part.get("whose") == "other"


def _to_blame(parts: list[Entry], usual_ns: int) -> Entry | None:
    """The longest part may owe its lead to the time that the work always takes."""
    unusual = next((part for part in parts if _is_unusual(part, usual_ns)), None)
    return (
        unusual if unusual and unusual["duration_ns"] > parts[0]["duration_ns"] - usual_ns else None
    )


def _its_share(span: Entry, ns: float) -> list[Entry]:
    """Of the parts of work in another process."""
    share = min(ns / max(span["for_ns"], 1), 1)
    return [
        part
        | span["where"]
        | {
            "duration_ns": int(part["duration_ns"] * share),
            "offset_ns": max(span["at_ns"] + part.get("offset_ns", 0), 0),
        }
        for part in span["parts"]
    ]


def _added_up(parts: list[Entry]) -> list[Entry]:
    """Those that are alike, as of several batches."""
    groups = _grouped(
        ((x, x["duration_ns"]) for x in parts),
        lambda x: (x["kind"], x["name"], x["pid"], x.get("open")),
    )
    return [
        group[0][0]
        | {key: sum(x.get(key, 0) for x, _ in group) for key in ("duration_ns", "count")}
        for group in groups
    ]


def _worst_wait(work: Entry) -> Entry:
    """Of a streamed response: for its first chunk, or between two."""
    stream = work["stream"]
    if stream["first_ns"] >= stream["pause_ns"]:
        return {"at_ns": 0, "for_ns": stream["first_ns"]}
    return {"at_ns": stream["pause_at_ns"], "for_ns": stream["pause_ns"]}


def _blame_for_wait(parts: list[Entry], work: Entry, spans: list[Entry], name_of: NameOf) -> None:
    """Puts first the part that had most of a stream's worst wait, however long the rest took."""
    wait = _worst_wait(work)
    cut = [
        x
        | {"at_ns": x["at_ns"] - wait["at_ns"]}
        | (
            {"busy_ns": density(x, work["duration_ns"]) * overlap(x, wait)}
            if "busy_ns" in x
            else {}
        )
        for x in spans
        if overlap(x, wait) > 0
    ]
    worst = max(_parts(cut, wait["for_ns"], name_of), key=lambda part: part["duration_ns"])
    parts.sort(
        key=lambda part: any(part.get(key) != worst.get(key) for key in ("kind", "name", "pid"))
    )


def _give_waits_shapes(parts: list[Entry]) -> None:
    launches = {x["name"]: x for x in parts if x.get("is_launch") and x["count"] == 1}
    for wait in (x for x in parts if len(x.get("models", ())) == 1 and x["models"][0] in launches):
        wait |= {key: launches[wait["models"][0]][key] for key in ("shapes", "new_shape", "first")}


def _less_device_time(spans: list[Entry]) -> list[Entry]:
    """A thread that lacked a core or the GIL while the device was still at work lost nothing."""
    for call in [x for x in spans if "device_ns" in x.get("on_device", ())]:
        host_ns = call["for_ns"] - call["on_device"]["device_ns"] - call["on_device"]["waiting_ns"]
        hindered = {
            id(x): x["busy_ns"]
            for x in spans
            if x["kind"] in ("cpu", "gil") and x.get("is_inside") and overlap(x, call) > 0
        }
        share = min(max(host_ns, 0) / max(sum(hindered.values()), 1), 1)
        spans = [
            x | {"busy_ns": int(x["busy_ns"] * share)} if id(x) in hindered else x for x in spans
        ]
    return spans


def _parts(spans: list[Entry], duration_ns: int, name_of: NameOf) -> list[Entry]:
    claimed = claims(spans, duration_ns)
    inside = [span for span in spans if span["kind"] == "code" and span["is_inside"]]
    parts, elsewhere = [], []
    for group in _grouped(((x, ns) for x, ns, _ in claimed), lambda x: _identity(x, name_of)):
        if group[0][0]["kind"] == "elsewhere":
            elsewhere += _its_share(group[0][0], sum(ns for _, ns in group))
            continue
        part, own = _part(group, name_of), {id(span) for span, _ in group}
        seen = [(sample, ns) for span, ns, sample in claimed if sample and id(span) in own and ns]
        if part["kind"] in CALLS and part["whose"] == "own":
            seen += [(x, x["busy_ns"]) for x in inside if any(overlap(x, y) > 0 for y, _ in group)]
        is_still_in = part["open"] and not any(x is group[0][0] and ns for _, ns, x in claimed)
        if part["duration_ns"] or is_still_in:
            parts.append(part | _code_within(seen, name_of))
    _give_waits_shapes(parts)
    parts += _added_up(elsewhere)
    if rest := duration_ns - sum(part["duration_ns"] for part in parts):
        parts.append({"kind": "unknown", "name": None, "duration_ns": rest})
    parts.sort(key=lambda part: -part["duration_ns"])
    return parts


def parts_of(work: Entry, name_of: NameOf) -> list[Entry]:
    """The one to blame first, and then the longest."""
    duration_ns, spans = work["duration_ns"], spans_of(work)
    if work["kind"] != "request":
        itself: Entry = {"whose": "own", "at_ns": 0, "for_ns": duration_ns}
        spans = [x for x in spans if x["kind"] in ("gc", "cpu", "gil", "code")]
        itself["is_launch"] = bool(work.get("is_launch") and not work.get("is_awaited_launch"))
        spans = [] if work.get("is_launch") else spans  # its thread was free meanwhile
        spans.append(work | itself | {"open": work["result"] == "unfinished"})
    spans = _less_device_time(spans)
    parts, usual_ns = _parts(spans, duration_ns, name_of), work.get("usual_ns")
    if "stream" in work:
        _blame_for_wait(parts, work, spans, name_of)
    elif usual_ns and work.get("samples") and (blamed := _to_blame(parts, usual_ns)):
        parts.sort(key=lambda part: part is not blamed)
    return parts


def stuck_in(parts: list[Entry]) -> Entry | None:
    """Of the work that is still open, the innermost that is its own; or else another's."""
    found = [part for part in parts if part.get("open")]
    found = [part for part in found if "pid" in part] or found
    if any(part["kind"] in PHASES for part in found):  # it is there, whatever its loop just did
        found = [x for x in found if x["kind"] in PHASES or x["open_ns"] > LEAST_BESIDE_PHASE_NS]
    hosts = [
        part
        for part in found
        if part.get("code", {}).get("open") or (part["kind"] in CALLS and part["whose"] == "own")
    ]
    return min(hosts or found, key=lambda x: (x["whose"] != "own", x["open_ns"]), default=None)


def busy_meanwhile(work: Entry, name_of: NameOf) -> str | None:
    """A model of its own that other requests kept busy for most of its time. It may have waited."""
    whole = {"at_ns": 0, "for_ns": work["duration_ns"]}
    runs = [span for span in work["spans"] if span["kind"] == "execution"]
    own = {name_of(span) for span in runs if span["whose"] == "own"}
    for span in (x for x in runs if x["whose"] == "other" and name_of(x) in own):
        busy = density(span, work["duration_ns"]) * overlap(span, whole)
        if busy > LEAST_SHARE_OF_HINT * work["duration_ns"]:
            return name_of(span)
    return None


def failed_meanwhile(work: Entry, name_of: NameOf) -> str | None:
    """For a failed request, a model that failed as shared work, such as a batcher's."""
    runs = (x for x in work["spans"] if x["kind"] == "execution" and x["whose"] == "shared")
    found = (name_of(span) for span in runs if span.get("failed"))
    return next(found, None) if work["result"] == "failed" else None
