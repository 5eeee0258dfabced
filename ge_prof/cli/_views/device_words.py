"""Devices, and what is worth knowing of them though it needs no fixing."""

from __future__ import annotations

from collections.abc import Iterator

from ge_prof.analysis._columns.table import Entry
from ge_prof.analysis._output.devices import working
from ge_prof.cli._views.plain import duration

MOST_DEVICES, LEAST_IDLE, LEAST_BOUND = 4, 0.1, 0.8
PIPES = {
    "mac": "matrix arithmetic",
    "vec": "vector arithmetic",
    "scalar": "the scalar unit",
    "mte1": "moving data within the core",
    "mte2": "reading memory",
    "mte3": "writing memory",
    "fixpipe": "writing the cube's results",
}


def lengths(device: Entry) -> tuple[int, int]:
    """Its free time, and all its time, from its first operator to its last."""
    free = sum(device["free_between_operators"].values())
    busy = device["computing_ns"] + device["communication_ns"] - device["overlapped_ns"]
    return free, max(busy + free, 1)


def period(device: Entry) -> str:
    return f"the {duration(lengths(device)[1])} from its first operator to its last"


def device_name(device: Entry, is_inner: bool = False) -> str:
    """`is_inner` is for the middle of a sentence."""
    chip = f" ({device['chip']})" if device.get("chip") and device.get("rank") is None else ""
    name = f"device {device['device']}{chip} of {device['export'] or 'pid ' + str(device['pid'])}"
    if device.get("rank") is not None:
        name = f"rank {device['rank']}" + ("" if device["export"] else f" ({name})")
    return name if is_inner else name[0].upper() + name[1:]


def calls_text(gap: Entry) -> str | None:
    return ", ".join(f"{x['name']} {duration(x['duration_ns'])}" for x in gap["calls"]) or None


def _of_heaviest(ops: list[Entry]) -> Iterator[str]:
    total_ns = max(sum(op["total_ns"] for op in ops if op["engine"] != "COMMUNICATION"), 1)
    op = next((op for op in ops if op["engine"] not in ("AI_CPU", "COMMUNICATION")), None)
    if op and op["bound"]:
        pipe, ratio = op["bound"]["pipe"], op["bound"]["ratio"]
        verb = (
            "is bound by" if ratio >= LEAST_BOUND else "has no pipe that bounds it; the busiest is"
        )
        counted = op["counted_ns"] / max(op["total_ns"], 1)
        verb = verb if counted > 0.9 else f"the {counted:.0%} of it that has counters {verb}"
        share = f"{op['total_ns'] / total_ns:.0%} of operator time"
        yield f"{op['name']} takes {share}, and {verb} {PIPES[pipe]} ({pipe} {ratio:.0%})."


def device_notes(summary: Entry) -> Iterator[str]:
    for device in working(summary)[:MOST_DEVICES]:
        (free, length), name = lengths(device), device_name(device)
        yield f"{name}: busy {1 - free / length:.0%} of {period(device)}."
        if skew_ns := device["clock_skew_ns"]:
            how = f"{duration(abs(skew_ns))} {'behind' if skew_ns > 0 else 'ahead of'}"
            yield f"{name}: its clock was up to {how} the host's, which these figures allow for."
    yield from _of_heaviest(summary["ops"])
