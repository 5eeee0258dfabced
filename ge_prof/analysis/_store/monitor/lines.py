"""Format 1, which release 0.2 wrote: JSON. See schemas/monitor.json."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from functools import partial
from typing import IO, Any

from ge_prof.analysis._columns.table import Entry
from ge_prof.analysis._store.monitor.shapes import DAMAGED, Latest, Minute, Place, Totals

VERSION = 1
ARCHIVE = "ge_prof_pruned_totals.json"
# A log can be large, so its lines are chosen by their first members, and only then parsed.
MINUTE = re.compile(
    rb'"kind": ?"minute", ?"start_ns": ?(\d{1,19}), ?"end_ns": ?(\d{1,19}), ?"number": ?(\d{1,19}),'
)
KEPT = re.compile(rb'"start_ns": ?(\d{1,19}), ?"duration_ns": ?(\d{1,19}), ?"result": ?"(.)')
LONGEST_HEAD = len(b'\n{"version": 1, "kind": "execution", ')
LONGEST_MINUTE_NS = 61 * 10**9

TEXT, NUMBER, LIST = (str, type(None)), (int,), (list,)
SERIES: Entry = {"kind": (str,), "name": (str,), "buckets": (str,), "path": TEXT}
SERIES |= dict.fromkeys(["series", "count", "failed", "total_ns", "max_ns"], NUMBER)
SPAN = {"kind": (str,), "whose": (str,), "at_ns": NUMBER, "for_ns": NUMBER, "text": TEXT}
WORK: Entry = {"kind": (str,), "result": (str,), "id": TEXT, "spans": LIST}
WORK |= {"start_ns": NUMBER, "duration_ns": NUMBER}
TOTALS = {"failed_loads": NUMBER, "dropped": NUMBER, "series": LIST}
MINUTE_SHAPE = {"start_ns": NUMBER, "end_ns": NUMBER, "number": NUMBER, "series": LIST}


def _fits(entry: Any, shape: dict[str, Any]) -> bool:
    """Whether it has those members, of those types."""
    if type(entry) is not dict:
        return False
    for name, kinds in shape.items():  # noqa: SIM110 - all() takes twice as long
        if type(entry.get(name)) not in kinds:
            return False
    return True


def _is_work(entry: Any) -> bool:
    return _fits(entry, WORK) and all(_fits(span, SPAN) for span in entry["spans"])


def _has_series(entry: Any, shape: dict[str, Any]) -> bool:
    return _fits(entry, shape) and all(_fits(series, SERIES) for series in entry["series"])


def _is_minute(entry: Any) -> bool:
    return _has_series(entry, MINUTE_SHAPE)


def _parse(text: bytes) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def _listed(totals: Entry, key: str) -> list[Entry]:
    items = totals.get(key)
    return list(filter(_is_work, items)) if isinstance(items, list) else []


def totals(data: bytes) -> Totals:
    found = _parse(data)
    is_newer = _fits(found, {"version": NUMBER}) and found["version"] > VERSION
    if not _has_series(found, TOTALS):
        return DAMAGED
    facts = {
        key: value
        for key, value in found.items()
        if key not in ("series", "minute", "kept", "running")
    }
    series = [found["series"], [x for x in found["series"] if x["kind"] != "request"]]
    return Totals(
        facts | {"is_newer": is_newer},
        lambda _, only_models: series[only_models],
        _listed(found, "running"),
    )


def _minute(start_ns: int, end_ns: int, number: int, series: Any) -> Minute:
    """This format has a minute start when its longest work began."""
    return Minute(max(start_ns, end_ns - LONGEST_MINUTE_NS), end_ns, number, series)


def latest(data: bytes) -> Latest:
    if not isinstance(found := _parse(data), dict):
        return Latest(None, [])
    one: Any = found.get("minute")
    is_sound = _is_minute(one)
    minute = (
        _minute(one["start_ns"], one["end_ns"], one["number"], lambda _: one["series"])
        if is_sound
        else None
    )
    return Latest(minute, _listed(found, "kept"))


def _line_at(data: bytes, offset: int) -> bytes:
    end = data.find(b"\n", offset)
    return data[data.rfind(b"\n", 0, offset) + 1 : end if end >= 0 else None]


def _series_in(line: bytes, has_lost_work: bool) -> list[Entry] | None:
    return found["series"] if _is_minute(found := _parse(line)) else None


def minutes(data: bytes) -> tuple[list[Minute | None], int]:
    used = data.rfind(b"\n") + 1
    return [
        _minute(int(x[1]), int(x[2]), int(x[3]), partial(_series_in, _line_at(data, x.start())))
        for x in MINUTE.finditer(data, 0, used)
    ], used


def places(data: bytes) -> Iterator[Place | None]:
    for match in KEPT.finditer(data):
        failure = b"" if match[3] == b"f" else None
        yield int(match[2]), int(match[1]), failure, match.start(), None, None, int(match[2]), False


def work_at(file: IO[bytes], offset: int) -> Entry | None:
    start = file.seek(max(offset - LONGEST_HEAD, 0))
    found: Entry = _parse(_line_at(file.read(offset - start) + file.readline(), offset - start))
    return found if _is_work(found) else None
