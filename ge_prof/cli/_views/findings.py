"""What the devices' figures come to, in a few plain sentences."""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import Iterator
from typing import Any

from ge_prof.cli._views.plain import duration

MOST_DEVICES, LEAST_IDLE, LEAST_COMMUNICATION, LEAST_BOUND = 4, 0.05, 0.05, 0.5
CAUSES = {
    "launch_ns": "waiting for launches",
    "copy_or_event_ns": "in copies and events",
    "other_ns": "for no cause that the capture shows",
    "unfinished_ns": "after a task that never ended",
}
PIPES = {
    "mac": "matrix arithmetic",
    "vec": "vector arithmetic",
    "scalar": "the scalar unit",
    "mte1": "moving data within the core",
    "mte2": "reading memory",
    "mte3": "writing memory",
    "fixpipe": "writing the cube's results",
}

Entry = dict[str, Any]


def _causes(device: Entry) -> dict[str, int]:
    causes: dict[str, int] = device["free_between_operators"]
    stuck_ns = device["unfinished_between_operators_ns"]
    return causes | {"other_ns": causes["other_ns"] - stuck_ns, "unfinished_ns": stuck_ns}


def _lengths(device: Entry) -> tuple[int, int]:
    """Its free time, and all its time, from its first operator to its last."""
    free = sum(_causes(device).values())
    busy = device["computing_ns"] + device["communication_ns"] - device["overlapped_ns"]
    return free, max(busy + free, 1)


def device_name(device: Entry) -> str:
    chip = f" ({device['chip']})" if device.get("chip") else ""
    return f"Device {device['device']}{chip} of pid {device['pid']}"


def calls_text(gap: Entry) -> str | None:
    return ", ".join(f"{x['name']} {duration(x['duration_ns'])}" for x in gap["calls"]) or None


def _of_device(device: Entry) -> Iterator[str]:
    (free, length), name = _lengths(device), device_name(device)
    period = f"the {duration(length)} from its first operator to its last"
    if free / length < LEAST_IDLE:
        yield f"{name}: busy {1 - free / length:.0%} of {period}."
    else:
        causes = _causes(device)
        cause = max(CAUSES, key=causes.__getitem__)
        share = causes[cause] / free
        how = f"{'mostly' if share > 0.5 else 'partly'} {CAUSES[cause]} ({share:.0%} of that)"
        yield f"{name}: idle {free / length:.0%} of {period}, {how}."
    if skew_ns := device["clock_skew_ns"]:
        how = f"{duration(abs(skew_ns))} {'behind' if skew_ns > 0 else 'ahead of'}"
        yield f"{name}: its clock was up to {how} the host's, which these figures allow for."
    alone = (device["communication_ns"] - device["overlapped_ns"]) / length
    if alone >= LEAST_COMMUNICATION:
        yield f"{name}: {alone:.0%} of its time is communication that no computing hides."


def _of_operators(ops: list[Entry]) -> Iterator[str]:
    total = max(sum(op["total_ns"] for op in ops), 1)
    if (heaviest := ops[0])["bound"]:
        pipe, ratio = heaviest["bound"]["pipe"], heaviest["bound"]["ratio"]
        verb = (
            "is bound by" if ratio >= LEAST_BOUND else "has no pipe that bounds it; the busiest is"
        )
        counted = heaviest["counted_ns"] / max(heaviest["total_ns"], 1)
        verb = verb if counted > 0.9 else f"the {counted:.0%} of it that has counters {verb}"
        yield (
            f"{heaviest['name']} takes {heaviest['total_ns'] / total:.0%} of operator time, and "
            f"{verb} {PIPES[pipe]} ({pipe} {ratio:.0%})."
        )
    bounds: Counter[str] = Counter()
    for op in (op for op in ops if op["bound"] and op["bound"]["ratio"] >= LEAST_BOUND):
        bounds[op["bound"]["pipe"]] += op["counted_ns"]
    for pipe, ns in bounds.most_common(1):
        if ns > heaviest["total_ns"]:
            yield f"All that is bound by {PIPES[pipe]} takes {ns / total:.0%} of operator time."


def findings(summary: Entry) -> list[str]:
    devices = [x for x in summary["devices"] if x["computing_ns"] or x["communication_ns"]]
    devices.sort(key=lambda device: -operator.truediv(*_lengths(device)))
    found = [line for device in devices[:MOST_DEVICES] for line in _of_device(device)]
    for late in summary["stragglers"][:MOST_DEVICES]:
        who = device_name(late).lower()
        who = who if late["rank"] is None else f"rank {late['rank']} ({who})"
        found.append(
            f"In group {late['group']}, the other ranks wait {duration(late['lag_ns'])} "
            f"a collective for {who}."
        )
    return found + list(_of_operators(summary["ops"]) if summary["ops"] else ())
