"""The samples of kept work, and their stacks. See ge_prof/_in_process/stacks/frames.py."""

from __future__ import annotations

import ctypes
import math

from ge_prof.analysis._columns.table import Entry
from ge_prof.analysis._store import abi

TIMES = {
    "ran": abi.TIME_RAN,
    "no_core": abi.TIME_NO_CORE,
    "throttled": abi.TIME_THROTTLED,
    "gil": abi.TIME_GIL,
    "locked": abi.TIME_LOCKED,
    "slept": abi.TIME_SLEPT,
    "disk": abi.TIME_DISK,
    "paging": abi.TIME_PAGING,
    "unknown": abi.TIME_UNKNOWN,
}
PLACES = {abi.PLACE_ON_THREAD: "thread", abi.PLACE_WAITING: "waiting"}  # the others are "held"
LARGEST = 2.0**62


def _frame(line: str) -> Entry:
    library, function, number, file = line.split("\t")
    return {"function": function, "file": file, "line": int(number), "library": library or None}


def stacks_in(text: bytes) -> list[Entry]:
    """Raises ValueError if it is damaged."""
    found = []
    for one in text.decode("utf-8", "replace").split("\n\n"):
        whose, *lines = one.split("\n")
        kind, _, name = whose.removeprefix("!").partition(" ")
        names = {"request": None, "thread": None} | ({kind: name} if name else {})
        found.append(
            names | {"is_likely": whose.startswith("!"), "stack": list(map(_frame, lines))}
        )
    return found


def _amount(number: float) -> int:
    return int(min(max(number, 0), LARGEST)) if math.isfinite(number) else 0


def sample(data: bytes) -> Entry:
    """Its `others` is still a stack's number."""
    one = abi.SampleRecord.from_buffer_copy(data[: ctypes.sizeof(abi.SampleRecord)])
    return {
        "times": {name: _amount(one.times[place]) for name, place in TIMES.items()},
        "system_ns": _amount(one.times[abi.TIME_SYSTEM]),
        "faults": _amount(one.times[abi.TIME_FAULTS]),
        "place": PLACES.get(one.place, "held"),
        "is_inside": bool(one.is_inside),
        "is_asleep": bool(one.is_asleep),
        "others": one.others,
        "thread": one.thread,
        "gil_thread": one.gil_thread or None,
    }


def give_stacks(entries: list[Entry], stacks: dict[int, list[Entry]]) -> None:
    """In place of their numbers."""
    for entry in entries:
        own, holder = (stacks.get(entry.pop(key, 0)) for key in ("stack", "holder"))
        entry["stack"] = own[0]["stack"] if own else []
        entry["holder"] = holder[0] if holder else None
        entry["others"] = stacks.get(entry.get("others", 0), [])
