"""All that a device did, in order of start: its tasks, and its collectives as rows among them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np

from ge_prof.analysis._columns.table import (
    Array,
    Column,
    Table,
    Text,
    concat,
    extend,
    factorize,
    group_rows,
    repeat,
    stored,
    text,
)
from ge_prof.analysis._decode import details
from ge_prof.analysis._decode.capture import Capture
from ge_prof.analysis._decode.collectives import communication_of
from ge_prof.analysis._decode.device import UNKNOWN, Device
from ge_prof.analysis._decode.operators import COLLECTIVE, OPERATOR, UNFINISHED, with_operators
from ge_prof.analysis._decode.unfinished import ENDED
from ge_prof.analysis._store import abi

MAX_HELD = 1 << 17  # rows that wait for a task which has not ended; its end may be lost
EARLIEST, LATEST = -(2**63), 2**63 - 1


def _merged(tables: list[Table]) -> Table:
    table = concat(tables)
    merged: Table = table[np.argsort(table["start_ns"], kind="stable")]
    return merged


def _in_start_order(batches: Iterable[tuple[Table, Array]]) -> Iterator[Table]:
    """A task comes with the batch in which it ends, so what began after it is held back."""
    held: list[Table] = []
    given_up = EARLIEST
    for batch, open_since in batches:
        parts = [batch]
        if held := list(filter(len, held)):
            at = np.searchsorted(batch["start_ns"], held[-1]["start_ns"][-1], "right")
            parts = [_merged([*held, batch[:at]]), batch[at:]]
        limit = int(open_since[open_since > given_up].min(initial=LATEST))
        cuts = [int(np.searchsorted(part["start_ns"], limit)) for part in parts]
        if sum(map(len, parts)) - sum(cuts) > MAX_HELD:
            given_up, cuts = int(batch["start_ns"][-1]), list(map(len, parts))
        yield from (part[:at] for part, at in zip(parts, cuts) if at)
        held = [part[at:] for part, at in zip(parts, cuts)]
    yield from filter(len, held)


def _as_rows(capture: Capture, collectives: Table, places: slice, like: Table) -> Table:
    own, count = collectives[places], places.stop - places.start
    columns: dict[str, Column] = {}
    for name in like.columns:
        column = stored(like, name)
        if name in own.columns:
            columns[name] = stored(own, name)
        elif isinstance(column, Text):
            columns[name] = Text.constant("COMMUNICATION" if name == "task_type" else None, count)
        else:
            columns[name] = repeat(UNKNOWN * (column.dtype.kind in "if"), count, column.dtype.type)
    ids = np.where(own["model_id"] < 0, abi.MSPROF_NO_MODEL, own["model_id"])
    return extend(
        Table(columns),
        device=repeat(like["device"][0], count),
        model=capture.model_names.at(ids, own["start_ns"]),
        role=repeat(COLLECTIVE, count, np.int8),
        blocks=repeat(0, count),
        fate=repeat(ENDED, count, np.int8),
        collective=np.arange(places.start, places.stop),
    )


def _with_types(capture: Capture, work: Table) -> Table:
    """At L0 the host gives no types or blocks, but a model's file may."""
    models, names, types = (text(work, name) for name in ("model", "op_name", "op_type"))
    is_bare = types.where(lambda kind: kind is None) & (work["role"] == OPERATOR)
    if not is_bare.any() or not any(map(capture.graphs.of, models.labels)):
        return work
    codes, examples = group_rows([models.codes, names.codes])
    pairs = zip(models[examples].values(), names[examples].values())
    known = [(capture.graphs.of(model) or {}).get(name, {}) for model, name in pairs]
    blocks = np.array([op.get("blocks") or 0 for op in known])[codes]
    return extend(
        work,
        op_type=types.replace(is_bare, Text.coded(codes, [op.get("type") for op in known])),
        blocks=np.where(is_bare & (work["blocks"] == 0), blocks, work["blocks"]),
    )


def _recorded(
    capture: Capture, device: Device, with_tensors: bool, with_unfinished: bool
) -> Iterator[Table]:
    communication, taken = communication_of(capture, device), 0
    for batch in _in_start_order(with_operators(capture, device, with_tensors)):
        if batch["fate"].any() and not with_unfinished:
            batch = batch[batch["role"] != UNFINISHED]
        if capture.is_history:  # a task that seems to cross a gap is made of two
            batch = batch[
                ~capture.lacks(batch["start_ns"], batch["start_ns"] + batch["duration_ns"])
            ]
        if not len(batch):
            continue
        batch = extend(_with_types(capture, batch), collective=repeat(UNKNOWN, len(batch)))
        if communication:
            known = communication.collectives
            reached = int(np.searchsorted(known["start_ns"], batch["start_ns"][-1], "right"))
            if reached > taken:
                batch = _merged([batch, _as_rows(capture, known, slice(taken, reached), batch)])
            taken = max(reached, taken)
        yield batch


def work_of(
    capture: Capture, device: Device, with_tensors: bool = False, with_unfinished: bool = False
) -> Iterator[Table]:
    """`wait_ns` is the vendor's: from the end of the operator that began before, on any stream."""
    if capture.export:
        batches = capture.export.work(device, with_tensors)
    else:
        batches = _recorded(capture, device, with_tensors, with_unfinished)
    last_end = LATEST
    for batch in batches:
        rows = np.flatnonzero(batch["role"] <= COLLECTIVE)
        starts, waits = batch["start_ns"][rows], np.full(len(batch), UNKNOWN)
        ends = np.append(last_end, starts + batch["duration_ns"][rows])
        if capture.has_start_times:
            waits[rows], last_end = starts - np.minimum(ends[:-1], starts), ends[-1]
        yield capture.table({n: stored(batch, n) for n in batch.columns} | {"wait_ns": waits})


def all_work(
    capture: Capture, with_tensors: bool = False, with_unfinished: bool = False
) -> Iterator[Table]:
    if not capture.devices and capture.host.streams.names(r".*\.task_track"):
        capture.host.folder.warn("tasks were launched, but no device_<n> folder lies beside it")
    for device in capture.devices:
        yield from work_of(capture, device, with_tensors, with_unfinished)


def signature_texts(capture: Capture, work: Table, *names: str) -> dict[str, Text]:
    """Those fields of each row's Signature."""
    known, numbers = capture.launches.signatures.all, details.signatures(work["details"])
    used, codes = factorize(numbers)
    return {name: Text.coded(codes, [getattr(known[n], name) for n in used]) for name in names}
