"""Turns samples into spans, and leaves out the spans that merely overlapped a request.

A stall of the loop counts only if the request was ready to run, or went on as the stall ended.
A batcher's execution or another's load counts only if the request was waiting for other threads
or tasks, and went on as that ended. Where such work ends so often that this could be chance,
four in five of the route's requests must also enclose a shared execution.
"""

from __future__ import annotations

from collections.abc import Iterator

from ge_prof.analysis._columns.table import Entry
from ge_prof.analysis._output.requests.estimates import SLEEPS, before_the_first, corrected
from ge_prof.analysis._output.requests.intervals import ends_at, overlap
from ge_prof.analysis._output.requests.phases import phase_spans
from ge_prof.analysis._output.requests.stacks import called_from
from ge_prof.analysis._store import abi

SLACK_NS, SLACK_SHARE = 30 * 10**6, 0.05  # from a cause's end to a sign that the request went on
LEAST_GAP_NS, MOST_CHANCE = 10**6, 0.12
# A wait for a batcher is in these alone, and not in one of those functions.
WAITS_FOR_WORK = {
    "anyio",
    "asyncio",
    "concurrent",
    "gevent",
    "multiprocessing",
    "queue",
    "threading",
}
OTHER_WAITS = (
    "sleep",
    "acquire",
    "_wait_for_data",
    "recv",
    "recv_into",
    "_wait",
    "select",
    "wait_read",
)
LEAST_FAULTS_A_SECOND = 50_000


def overdue_ns(usual_ns: int | None) -> int:
    return usual_ns * 3 // 2 + abi.OVERDUE_MARGIN_NS if usual_ns else abi.OVERDUE_IF_UNKNOWN_NS


def _memory_or_disk(sample: Entry, state: str) -> str | None:
    times = sample["times"]
    if state == "ran":
        is_fast = sample["faults"] * 10**9 >= LEAST_FAULTS_A_SECOND * times["ran"]
        return "page faults" if is_fast and 2 * sample["system_ns"] >= times["ran"] else None
    longest = max(SLEEPS, key=times.__getitem__)
    return longest if longest in ("disk", "paging") and sample["place"] == "thread" else None


def _spans_of(sample: Entry) -> Iterator[tuple[int, Entry]]:
    """How long it was in each state."""
    times, place = sample["times"], sample["place"]
    if place == "waiting":
        yield sum(times.values()), {"kind": "code", "state": "waited"}
        return
    asleep = sum(times[name] for name in SLEEPS)
    yield times["gil"], {"kind": "gil"}
    yield times["no_core"], {"kind": "cpu", "text": "no core"}
    yield times["throttled"], {"kind": "cpu", "text": "throttled"}
    if place == "held":
        busy = next(iter(sample["others"]), None)
        request = busy and busy["request"]
        whose = {"whose": "other" if request else "shared", "text": request, "holder": busy}
        yield times["ran"] + times["unknown"] + asleep, {"kind": "event_loop", "others": []} | whose
        return
    for state, ns in (("ran", times["ran"]), ("waited", asleep)):
        yield ns, {"kind": "code", "state": state, "mostly": _memory_or_disk(sample, state)}


def _as_its_own(span: Entry, work: Entry) -> Entry:
    """Where one of its threads kept another from the GIL, it was running."""
    holder = span.get("holder") if span["kind"] == "gil" else None
    if not holder or holder["request"] is None or holder["request"] != work.get("id"):
        return span
    return span | {"kind": "code", "state": "ran", "stack": holder["stack"], "is_inside": False}


def sampled_spans(work: Entry) -> list[Entry]:
    samples = corrected(work)
    spans: list[Entry] = []
    # Where the others have stacks, one that has none was about to get its own.
    placed = [x for x in samples if x["stack"] or x["holder"] or x["gil_thread"]] or samples
    latest = max(placed, key=ends_at, default=None) if work["result"] == "unfinished" else None
    for sample in samples + before_the_first(work, samples):
        found: list[Entry] = [
            sample | {"whose": "own", "busy_ns": ns} | x for ns, x in _spans_of(sample) if ns
        ]
        if found and sample is latest:
            max(found, key=lambda span: span["busy_ns"])["open"] = True
        spans += (_as_its_own(span, work) for span in found)
    return spans


def waits_for_work(span: Entry) -> bool:
    """Whether it is a wait for another thread or task, as far as its stack shows."""
    if span.get("state") != "waited":
        return False
    within = called_from(span["stack"])
    if not within:  # a bare future; or with no Python, a condition
        is_futex = 2 * span["times"]["locked"] > span["busy_ns"]
        return bool(span["place"] == "waiting" or (is_futex and not span["stack"]))
    libraries = {frame["library"] for frame in within}
    return libraries <= WAITS_FOR_WORK and within[-1]["function"] not in OTHER_WAITS


class _Judge:
    def __init__(self, work: Entry, sampled: list[Entry]) -> None:
        self._duration_ns, self._usual_ns = work["duration_ns"], work["usual_ns"]
        self._is_overdue = bool(sampled) or self._duration_ns > overdue_ns(self._usual_ns)
        self._is_ordinary = bool(self._usual_ns) and not self._is_overdue
        self._waits = [x for x in sampled if x.get("state") == "waited"]
        self._held = [x for x in sampled if x["place"] == "held"]
        self._is_sampled, self._is_unfinished = bool(sampled), work["result"] == "unfinished"
        self._uses_shared = work.get("uses_shared", False)
        # It came during a stall that began by then. A loop's is noticed only at its next beat.
        self._door_ns = SLACK_NS if work.get("first") else 0
        seen = sorted((x for x in sampled if x["stack"]), key=lambda x: x["at_ns"])
        self._signs = [self._duration_ns]  # the moments at which it is known to have gone on
        self._signs += [x["at_ns"] for x in work["spans"] if x["whose"] == "own"]
        self._signs += [b["at_ns"] for a, b in zip(seen, seen[1:]) if a["stack"] != b["stack"]]

    def _went_on_after(self, span: Entry) -> bool:
        slack = max(SLACK_NS, SLACK_SHARE * span["for_ns"])
        return any(abs(moment - ends_at(span)) <= slack for moment in self._signs)

    def _waited_on_after(self, span: Entry) -> bool:
        later_ns = ends_at(span) + overdue_ns(self._usual_ns)
        return any(
            x["at_ns"] <= ends_at(span) + SLACK_NS and ends_at(x) > later_ns for x in self._waits
        )

    def _was_held_by(self, span: Entry) -> bool:
        if span["at_ns"] <= self._door_ns and ends_at(span) > abi.OVERDUE_MARGIN_NS:
            return True
        if self._is_ordinary:
            fits = span.get("busy_ns", span["for_ns"]) <= self._duration_ns - self._usual_ns
            return fits and self._went_on_after(span)
        if span["kind"] == "event_loop":
            is_seen = any(
                x["at_ns"] < ends_at(span) and ends_at(x) > span["at_ns"] for x in self._held
            )
            return is_seen or self._went_on_after(span)
        return span["kind"] != "stopped" or not self._waited_on_after(span)

    def _is_no_coincidence(self, span: Entry, peers: list[Entry]) -> bool:
        """Where such work is always under way, one piece ends just before any request does."""
        if self._uses_shared and span["kind"] == "execution":
            return True
        if span.get("open") and "count" not in span:
            return bool(span["for_ns"] > self._duration_ns / 2)
        gap_ns = max(min(abs(moment - ends_at(span)) for moment in self._signs), LEAST_GAP_NS)
        ends = sum(x.get("count", 1) for x in peers if x["kind"] == span["kind"])
        return bool(2 * gap_ns * ends <= MOST_CHANCE * self._duration_ns)

    def _waited_for(self, span: Entry) -> bool:
        is_load = span["kind"] == "load"
        waits = (x for x in self._waits if waits_for_work(x) or (is_load and x["times"]["locked"]))
        if self._is_ordinary or (self._is_sampled and not any(waits)):
            return False
        is_hung = self._duration_ns <= ends_at(span) and span.get("open")
        return self._is_unfinished if is_hung and "count" not in span else self._went_on_after(span)

    def causes(self, spans: list[Entry]) -> list[Entry]:
        """The latest first, since one stall may hand a request straight on to the next."""
        found = [span for span in spans if span["whose"] == "own"]
        others = sorted((x for x in spans if x["whose"] != "own"), key=ends_at, reverse=True)
        for span in (x for x in others if x["kind"] not in ("execution", "load")):
            if self._was_held_by(span):
                found.append(span)
                self._signs.append(span["at_ns"])
        stalls = [x for x in found if x["kind"] == "event_loop" and x["whose"] != "own"]
        for span in (x for x in others if x["kind"] in ("execution", "load")):
            if self._waited_for(span) and self._is_no_coincidence(span, others):
                found.append(span | {"is_awaited": True})
                self._signs.append(span["at_ns"])
            elif is_in_a_stall(span, stalls):
                found.append(span)
        return found


def is_in_a_stall(span: Entry, stalls: list[Entry]) -> bool:
    within = sum(max(overlap(span, stall), 0) for stall in stalls)
    return bool(2 * within > span["for_ns"] + min(span["at_ns"], 0))


def _in_readers_terms(span: Entry) -> Entry:
    if span["kind"] in ("stopped", "throttled"):
        return span | {"kind": "cpu", "text": span["kind"], "whose": "own"}
    if span["kind"] == "event_loop" and span["whose"] != "own":
        if span.get("holder"):  # the loop was itself waiting
            return span | {"kind": "gil", "whose": "own", "stack": []}
        holder = {"request": span.get("text"), "thread": None, "stack": span.get("stack")}
        return span | {"holder": holder if holder["stack"] else None, "stack": []}
    return span | {"whose": "shared"} if span["kind"] == "gc" else span


def _as_its_call(span: Entry) -> Entry:
    """The request is free while its own asynchronous execution runs, until it waits."""
    if not span.get("is_launch") or span["whose"] != "own":
        return span
    length = {"busy_ns" if "count" in span else "for_ns": min(span["amount"], span["for_ns"])}
    return span | length | {"open": False}


def _is_in_phases(span: Entry, known: list[Entry]) -> bool:
    return is_in_a_stall(span, [x for x in known if x["kind"] != "elsewhere"])


def spans_of(work: Entry) -> list[Entry]:
    """What may be blamed. Format 1 has too little to judge by."""
    spans, sampled = list(map(_as_its_call, work["spans"])), sampled_spans(work)
    if "samples" in work and work["kind"] == "request":
        spans = _Judge(work, sampled).causes(spans)
    # A stall that one of its own threads made, by keeping the GIL, says no more than its samples.
    spans = [
        x for x in spans if not (x.get("holder") and x["holder"]["request"] == work.get("id", ""))
    ]
    known: list[Entry] = phase_spans(work) + work.get("elsewhere", [])
    # Its wait for the engine says nothing more, and would hide a stall of its own loop.
    sampled = [x for x in sampled if x.get("state") != "waited" or not _is_in_phases(x, known)]
    return list(map(_in_readers_terms, spans)) + sampled + known
