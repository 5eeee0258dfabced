"""Format 2: raw records. See c_src/recorder/monitor/records.h."""

from __future__ import annotations

import contextlib
import ctypes
import struct
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import IO

from ge_prof._in_process.generation import FORM, Note
from ge_prof.analysis._columns.histograms import BUCKETS, MIDDLES
from ge_prof.analysis._columns.table import Entry
from ge_prof.analysis._store import abi
from ge_prof.analysis._store.monitor import samples
from ge_prof.analysis._store.monitor.shapes import DAMAGED, Latest, Minute, Place, Totals

ARCHIVE = "ge_prof_pruned.totals"


def _letters(record: type[ctypes.Structure]) -> str:
    """Its fields, which are unsigned, for `struct`. That is several times as fast as ctypes."""
    kinds = (field[1] for field in record._fields_)
    return "".join(
        _letters(x)
        if issubclass(x, ctypes.Structure)
        else {1: "B", 2: "H", 4: "I", 8: "Q"}[ctypes.sizeof(x)]
        for x in kinds
    )


HEAD, COUNTS_FIELDS = (struct.Struct(f"<{_letters(x)}") for x in (abi.RecordHead, abi.CountsRecord))
HEAD_SIZE, KIND_AT = HEAD.size, abi.CountsRecord.kind.offset
MAGIC = abi.RECORD_MAGIC.to_bytes(4, "little")
STATE, COUNTS, MINUTE, WORK, PART = map(
    ctypes.sizeof,
    (abi.StateRecord, abi.CountsRecord, abi.MinuteRecord, abi.WorkRecord, abi.PartRecord),
)
LEAST = {
    abi.RECORD_STATE: STATE,
    abi.RECORD_COUNTS: COUNTS,
    abi.RECORD_MINUTE: MINUTE,
    abi.RECORD_WORK: WORK,
    abi.RECORD_MEMORY: ctypes.sizeof(abi.MemoryRecord),
}
DAMAGE, CUT = -1, -2  # in place of a record's type
LONGEST_RECORD, LARGEST_NUMBER = 1 << 24, 1 << 62
KINDS = dict(
    enumerate(["request", "execution", "range", "load", "gc", "event_loop", "stopped", "throttled"])
)
KINDS[abi.WORK_DEVICE] = "device"
SERIES_KINDS = {abi.SERIES_OF_MODEL: "execution", abi.SERIES_OF_ROUTE: "request"}
SERIES_KINDS |= {
    abi.SERIES_OF_FIRST_CHUNKS: "first_chunk",
    abi.SERIES_OF_CONTINUATIONS: "continuation",
}
FLAGS = {"failed": abi.WORK_FAILED, "first": abi.WORK_IS_FIRST, "open": abi.WORK_IS_OPEN}
FLAGS |= {"is_launch": abi.WORK_IS_LAUNCH, "is_average": abi.WORK_IS_AVERAGE}
FLAGS |= {"is_awaited_launch": abi.WORK_IS_AWAITED | abi.WORK_TIMED_OUT}
FLAGS |= {"new_shape": abi.WORK_IS_NEW_SHAPE, "uses_shared": abi.WORK_USES_SHARED}
FLAGS |= {"is_joined": abi.WORK_IS_JOINED, "is_queued": abi.WORK_IS_QUEUED}
TRACE_ID_SIZE = 16


def _records(data: bytes) -> Iterator[tuple[int, int, int]]:
    """Each one's type, start and end. After damage it goes on at the next record."""
    at, end, unpack, least = 0, len(data), HEAD.unpack_from, LEAST.get
    while at < end:
        magic, _, kind, size = unpack(data, at) if at + HEAD_SIZE <= end else (0, 0, 0, 0)
        if magic == abi.RECORD_MAGIC and least(kind, HEAD_SIZE) <= size <= end - at:
            yield kind, at, (at := at + size)
        elif (after := data.find(MAGIC, at + 1)) >= 0:
            yield DAMAGE, at, (at := after)
        else:
            yield CUT, at, (at := end)


def _text(data: bytes, at: int, size: int) -> str:
    return data[at : at + size].decode("utf-8", "replace")


def _series(record: bytes, has_lost_work: bool) -> Entry:
    (
        *_,
        count,
        failed,
        total_ns,
        max_ns,
        octaves,
        first_ns,
        in_flight,
        digest,
        number,
        name_size,
        path_size,
        kind,
        width,
        timed,
    ) = COUNTS_FIELDS.unpack_from(record)
    path_at, died = COUNTS + name_size, in_flight * has_lost_work
    return {
        "kind": SERIES_KINDS.get(kind, "acl_error"),
        "series": number,
        "name": record[COUNTS:path_at].decode("utf-8", "replace"),
        "path": _text(record, path_at, path_size) if path_size else None,
        "digest": digest or None,
        "first_ns": first_ns,
        "count": count + died,
        "failed": failed + died,
        "total_ns": total_ns,
        "max_ns": max_ns,
        "timed": timed,
        "buckets": (octaves, width, record[path_at + path_size :]),
    }


def _all_series(records: list[bytes], has_lost_work: bool, only_models: bool) -> list[Entry]:
    kinds = (abi.SERIES_OF_MODEL,) if only_models else SERIES_KINDS
    return [_series(one, has_lost_work) for one in records if one[KIND_AT] in kinds]


def _acl_facts(found: dict[int, list[bytes]]) -> Entry:
    errors = (x for x in found[abi.RECORD_COUNTS] if x[KIND_AT] == abi.SERIES_OF_ERRORS)
    held = [abi.MemoryRecord.from_buffer_copy(x) for x in found[abi.RECORD_MEMORY]]
    return {
        "acl_errors": [_series(one, False) for one in errors],
        "device_bytes": {
            None if x.device == abi.UNKNOWN_DEVICE else x.device: x.bytes
            for x in held
            if x.series == abi.NO_SERIES
        },
        "left_behind": {x.series: (x.requests, x.bytes) for x in held if x.series != abi.NO_SERIES},
    }


def _series_of_minute(data: bytes, has_lost_work: bool) -> list[Entry] | None:
    found = list(_records(data))
    is_sound = all(kind == abi.RECORD_COUNTS for kind, _, _ in found)
    return [_series(data[a:b], has_lost_work) for _, a, b in found] if is_sound else None


def _minute(data: bytes, at: int, end: int) -> Minute:
    one = abi.MinuteRecord.from_buffer_copy(data, at)
    series = partial(_series_of_minute, data[at + MINUTE : end])
    return Minute(
        one.first_ns,
        max(one.first_ns, one.last_ns),
        one.number,
        series,
        (one.resident_bytes, one.device_bytes),
    )


def _named(data: bytes, at: int, one: abi.WorkRecord | abi.PartRecord) -> tuple[Entry, int]:
    """What a whole and a part both have, and where that ends."""
    entry: Entry = {"kind": KINDS[one.kind]}
    entry |= {flag: True for flag, bit in FLAGS.items() if one.flags & bit}
    if one.series != abi.NO_SERIES:
        entry |= {"series": one.series, "name": _text(data, at, one.name_size)}
    if one.text_size:
        key = "id" if one.kind == abi.WORK_REQUEST else "text"
        entry[key] = _text(data, at + one.name_size, one.text_size)
    if one.kind == abi.WORK_EXECUTION:
        entry["model_id"] = one.model_id
    if one.kind == abi.WORK_DEVICE:
        entry["text"], *models = entry.get("text", "").split(" ")
        entry["models"] = [int(number, 16) for number in models]
    return entry, at + one.name_size + one.text_size


def _error(data: bytes, at: int, part: abi.PartRecord) -> Entry:
    one = abi.ErrorRecord.from_buffer_copy(data, at + part.name_size)
    call, kernel, mixed, message = [*_text(data, at, part.name_size).split("\n", 3), *[""] * 3][:4]
    error = {"call": call, "code": one.code, "count": part.count, "is_mixed": bool(mixed)}
    error |= {"kernel": kernel or None, "message": message or None}
    return error | {
        "asked_bytes": one.asked_bytes or None,
        "held_bytes": one.held_bytes if one.asked_bytes else None,
    }


def _details(kind: int, data: bytes) -> Entry:
    if kind == abi.WORK_IDS:
        return {"ids": [number for (number,) in struct.iter_unpack("<I", data)]}
    if kind == abi.WORK_NOTE:
        return {"note": Note._make(FORM.unpack(data))}
    one = abi.StreamRecord.from_buffer_copy(data)
    stream = {
        name: getattr(one, name) for name in ("first_ns", "last_ns", "pause_at_ns", "pause_ns")
    }
    return {"stream": stream | {"usual_ns": _middle(one.usual_bucket)}}


def _middle(bucket: int) -> int | None:
    return int(MIDDLES[bucket]) if 0 < bucket < BUCKETS else None


def _parts(data: bytes, at: int) -> Entry:
    spans, taken, stacks, errors = [], [], {}, []
    details: Entry = {}
    while at != len(data):
        one = abi.PartRecord.from_buffer_copy(data, at)
        start, at = at + PART, at + PART + one.name_size + one.text_size
        part = {"at_ns": one.at_ns, "for_ns": one.for_ns, "stack": one.stack, "holder": one.holder}
        if one.kind == abi.WORK_STACK:
            stacks[one.stack] = samples.stacks_in(data[start:at])
        elif one.kind == abi.WORK_SAMPLE:
            taken.append(part | samples.sample(data[start:at]))
        elif one.kind == abi.WORK_ERROR:
            errors.append(_error(data, start, one))
        elif one.kind in (abi.WORK_STREAM, abi.WORK_IDS, abi.WORK_NOTE):
            details |= _details(one.kind, data[start:at])
        else:
            part |= {"amount": one.amount, "thread": one.thread}
            is_own, is_others = one.flags & abi.WORK_IS_OWN, one.flags & abi.WORK_IS_OTHERS
            part |= _named(data, start, one)[0]
            part["whose"] = "own" if is_own else "other" if is_others else "shared"
            spans.append(
                part | ({"count": one.count, "busy_ns": one.busy_ns} if one.count > 1 else {})
            )
    samples.give_stacks(spans + taken, stacks)
    return {"spans": spans, "samples": taken, "acl_errors": errors} | details


def _work(record: bytes) -> Entry | None:
    with contextlib.suppress(ValueError, LookupError, struct.error):
        one = abi.WorkRecord.from_buffer_copy(record)
        work, at = _named(record, WORK + one.error_size, one)
        result = "unfinished" if "open" in work else "failed" if "failed" in work else "ok"
        work |= {"start_ns": one.start_ns, "duration_ns": one.duration_ns, "result": result}
        work |= {"error": _text(record, WORK, one.error_size) or None, "left_out": one.left_out}
        work["usual_ns"] = _middle(one.usual_bucket)
        work |= {"rank_ns": one.rank_ns, "raw_ns": one.raw_ns, "thread": one.thread}
        work["examined"] = bool(one.flags & abi.WORK_IS_EXAMINED)
        work["left_out_is_mixed"] = bool(one.flags & abi.WORK_LEFT_OUT_IS_MIXED)
        work["has_request"] = bool(one.flags & abi.WORK_IS_OWN)
        if one.flags & abi.WORK_HAS_TRACE:
            ids, at = record[at : at + abi.TRACE_SIZE], at + abi.TRACE_SIZE
            work |= {
                "trace_id": ids[:TRACE_ID_SIZE].hex(),
                "parent_span_id": ids[TRACE_ID_SIZE:].hex(),
            }
        if max(one.start_ns, one.duration_ns) < LARGEST_NUMBER:
            return work | _parts(record, at)
    return None


def _is_open(data: bytes, at: int) -> bool:
    return bool(data[at + abi.WorkRecord.flags.offset] & abi.WORK_IS_OPEN)


def _facts(data: bytes) -> Entry:
    state = abi.StateRecord.from_buffer_copy(data)
    numbers = ("time_ns", "written_ns", "resident_bytes", "failed_loads", "dropped", "deaths")
    return {name: getattr(state, name) for name in numbers} | {
        "host": _text(data, STATE, len(data)),
        "closed": bool(state.flags & abi.STATE_IS_CLOSED),
        "recording": bool(state.flags & abi.STATE_IS_RECORDING),
        "exited": bool(state.flags & abi.STATE_HAS_EXITED),
        "is_pools": bool(state.flags & abi.STATE_IS_POOLS),
        "exact": bool(state.flags & abi.STATE_IS_EXACT),
        "is_newer": state.head.version > abi.RECORD_VERSION,
    }


def totals(data: bytes) -> Totals:
    """The work that is kept comes last, and is not looked at."""
    found: dict[int, list[bytes]] = defaultdict(list)
    for kind, at, end in _records(data):
        if kind == abi.RECORD_WORK and not _is_open(data, at):
            break
        found[kind].append(data[at:end])
    if DAMAGE in found or CUT in found or abi.RECORD_STATE not in found:
        return DAMAGED
    if (facts := _facts(found[abi.RECORD_STATE][0]))["time_ns"] >= LARGEST_NUMBER:
        return DAMAGED
    facts["latest"] = [_text(one, HEAD_SIZE, len(one)) for one in found[abi.RECORD_PRUNED]]
    facts |= _acl_facts(found)
    running = list(filter(None, map(_work, found[abi.RECORD_WORK])))
    return Totals(facts, partial(_all_series, found[abi.RECORD_COUNTS]), running)


def latest(data: bytes) -> Latest:
    found = list(_records(data))
    minute = next((_minute(data, a, b) for kind, a, b in found if kind == abi.RECORD_MINUTE), None)
    kept = (_work(data[a:b]) for x, a, b in found if x == abi.RECORD_WORK and not _is_open(data, a))
    return Latest(minute, list(filter(None, kept)))


def minutes(data: bytes) -> tuple[list[Minute | None], int]:
    """None stands for damage. A cut record at the end is left, since it may yet be finished."""
    found: list[Minute | None] = []
    for kind, at, end in _records(data):
        if kind == CUT:
            return found, at
        if kind in (abi.RECORD_MINUTE, DAMAGE):
            found.append(None if kind == DAMAGE else _minute(data, at, end))
    return found, len(data)


def places(data: bytes) -> Iterator[Place | None]:
    """None stands for damage."""
    for kind, at, _ in _records(data):
        if kind == abi.RECORD_WORK:
            one = abi.WorkRecord.from_buffer_copy(data, at)
            name_at = at + WORK + one.error_size
            text_at = name_at + one.name_size
            error = data[at + WORK : text_at] if one.flags & abi.WORK_FAILED else None
            if one.flags & abi.WORK_HAS_ERRORS:
                error = data[at + WORK : text_at] + b" in ACL"
            names = data[name_at:text_at], data[text_at : text_at + one.text_size]
            is_joined = bool(one.flags & abi.WORK_IS_JOINED)
            yield one.duration_ns, one.start_ns, error, at, *names, one.rank_ns, is_joined
        elif kind < 0:
            yield None


def work_at(file: IO[bytes], offset: int) -> Entry | None:
    file.seek(offset)
    head = file.read(HEAD_SIZE).ljust(HEAD_SIZE, b"\0")
    return _work(head + file.read(min(max(HEAD.unpack(head)[3] - HEAD_SIZE, 0), LONGEST_RECORD)))
