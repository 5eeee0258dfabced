"""An export's rows as the columns that a capture's own tasks and spans have."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Any

import numpy as np

from ge_prof.analysis._columns.joins import take
from ge_prof.analysis._columns.table import Array, Column, Table, Text, group_rows, repeat
from ge_prof.analysis._decode import details
from ge_prof.analysis._decode.collectives import WIDTHS
from ge_prof.analysis._decode.cores import CORES, RATIOS
from ge_prof.analysis._decode.device import UNKNOWN
from ge_prof.analysis._decode.host import LEVELS
from ge_prof.analysis._decode.operators import (
    COLLECTIVE,
    IGNORED,
    KERNEL_ENGINES,
    OF_RECORD,
    OPERATOR,
    OTHER,
    PROFILERS_TYPES,
    STEP,
    WRAPPER,
)
from ge_prof.analysis._decode.tensors import Signature, Signatures
from ge_prof.analysis._decode.unfinished import ENDED

NO_ID, LONGEST_NS = 2**32 - 1, 2**50
ENGINES = {"HCCL": "COMMUNICATION"} | KERNEL_ENGINES
# After its type come the end of its group's id, a count in the group, and perhaps a run.
COLLECTIVE_NAME = re.compile(r"(hcom_\w+?_)_(\d+|N/A)_\d+(_\d+)?")
STEP_NAME = re.compile(r".*(Aiv|Aicpu)Kernel")
WRAPPER_KIND = re.compile(r"KERNEL_|AI_CORE|FFTS|MIX_")


@lru_cache(maxsize=1 << 16)
def _label(cell: bytes | None) -> str | None:
    """The vendor puts shapes in quotes of their own."""
    label = (cell or b"").decode(errors="replace").strip().strip('"')
    return None if label in ("", "N/A") else label


class Rows:
    """A batch in Arrow. A column that it lacks is unknown in every row."""

    def __init__(self, batch: Any) -> None:
        self._batch, self._names, self.count = batch, set(batch.column_names), len(batch)

    def text(self, name: str) -> Text:
        if name not in self._names:
            return Text.constant(None, self.count)
        coded = self._batch[name].combine_chunks().cast("binary").dictionary_encode("encode")
        return Text.coded(coded.indices.to_numpy(), list(map(_label, coded.dictionary.to_pylist())))

    def figures(self, name: str) -> Array:
        """NaN where it is not known."""
        if name not in self._names:
            return repeat(np.nan, self.count, np.float64)
        return np.asarray(self._batch[name].to_numpy(), np.float64)

    def whole(self, name: str, below: int = NO_ID, absent: int = UNKNOWN) -> Array:
        if name not in self._names:
            return repeat(absent, self.count)
        values = self._batch[name].fill_null(UNKNOWN).to_numpy()
        return np.where((values >= 0) & (values < below), values, absent).astype(np.int64)

    def has(self, name: str) -> bool:
        return name in self._names


def _mapped(column: Text, change: Any) -> Text:
    return Text.coded(column.codes, [label and change(label) for label in column.labels])


def _matches(column: Text, pattern: re.Pattern[str]) -> Array:
    return column.where(lambda label: bool(label and pattern.match(label)))


def _counters(rows: Rows) -> dict[str, Column]:
    """The vendor writes 0 for a core that did not run, and for a time that it cannot know."""
    unknown = repeat(UNKNOWN, rows.count, np.float32)
    found: dict[str, Column] = {}

    def known(name: str, where: Array, scale: int = 1, kind: type = np.float32) -> Array:
        if not rows.has(name):
            return unknown
        values = rows.figures(name)
        return np.where(
            where & (values >= 0) & (values < LONGEST_NS), values * scale, UNKNOWN
        ).astype(kind)

    has_run = repeat(False, rows.count, np.bool_)
    for core in CORES:
        has_run = has_run | (ran := rows.figures(f"{core} cycles") > 0)
        found |= {x: known(x, ran) for x in (*RATIOS, f"{core} misses") if x.startswith(core)}
        found[f"{core} cycles"] = known(f"{core} cycles", ran, kind=np.float64)
        name, scale = (f"{core} us", 1000) if rows.has(f"{core} us") else (f"{core} ns", 1)
        found[f"{core} ns"] = known(name, rows.figures(name) > 0, scale, np.float64)
    return found | {"cube_utilization": known("cube_utilization", has_run)}


def _details(rows: Rows, blocks: Array, signatures: Signatures) -> Array:
    """A file from L0 has none."""
    tensors = [rows.text(name) for name in Signature._fields]
    tensors = [_mapped(x, lambda label: label.replace("FORMAT_", "")) for x in tensors]
    codes, examples = group_rows([column.codes for column in tensors])
    found = (Signature(*own) for own in zip(*(column[examples].values() for column in tensors)))
    numbers = np.array(list(map(signatures.number_of, found)), np.int64)[codes]
    multipliers = np.minimum(rows.whole("mix_blocks", absent=0) // np.maximum(blocks, 1), 0xFFFF)
    flags = rows.text("hf32").where(lambda x: str(x).upper() == "YES")
    is_dynamic = rows.text("state").where(lambda x: str(x).lower() == "dynamic")
    packed = details.pack(blocks | multipliers << 16, flags, is_dynamic, numbers)
    return np.where((blocks > 0) | (numbers > 0), packed, details.NONE)


def _roles(rows: Rows, names: Text, engines: Text, kinds: Text) -> Array:
    roles = np.full(rows.count, OTHER, np.int8)
    roles[_matches(kinds, WRAPPER_KIND)] = WRAPPER
    roles[names.where(lambda name: name is not None)] = OPERATOR
    communicates = engines.where(lambda engine: engine == "COMMUNICATION")
    roles[communicates | _matches(names, COLLECTIVE_NAME)] = COLLECTIVE
    roles[communicates & _matches(names, STEP_NAME) | (rows.whole("is_step") > 0)] = STEP
    roles[kinds.where(PROFILERS_TYPES.__contains__)] = IGNORED
    return roles


def work_table(rows: Rows, device: int, signatures: Signatures) -> tuple[Table, Table]:
    """Its tasks; and what is known only of those that are collectives. `device` is for rows that
    name none."""
    names, kinds, count = rows.text("name"), rows.text("kind"), rows.count
    engines = _mapped(rows.text("engine").or_else(kinds), lambda x: ENGINES.get(x, x))
    roles, starts = _roles(rows, names, engines, kinds), rows.whole("start_ns", 2**62, 0)
    ids, steps, blocks = rows.whole("model_id"), rows.whole("step"), rows.whole("blocks", 2**16, 0)
    models, is_collective = rows.text("model"), roles == COLLECTIVE
    columns: dict[str, Column] = {x: repeat(n, count, type(n)) for x, n in OF_RECORD.items()}
    columns |= {name: rows.whole(name) for name in ("stream", "task", "context")}
    columns |= {
        "device": rows.whole("device", 2**16, device),
        "model": models.or_else(Text.named(ids, lambda n: str(n) if n >= 0 else None)),
        "model_id": ids,
        "iteration": steps,
        "op_name": _mapped(
            names, lambda x: match[1] if (match := COLLECTIVE_NAME.fullmatch(x)) else x
        ),
        "op_type": _mapped(rows.text("type"), lambda kind: None if kind == "0" else kind),
        "kernel_name": Text.constant(None, count),
        "task_type": engines.replace(is_collective, Text.constant("COMMUNICATION", count)),
        "start_ns": starts,
        "duration_ns": rows.whole("duration_ns", LONGEST_NS, 0),
        "time": rows.whole("time", 2**62),
        "thread": rows.whole("thread", absent=0),
        "fate": repeat(ENDED, count, np.int8),
        "role": roles,
        "blocks": blocks,
        "details": _details(rows, blocks, signatures),
    }
    kinds_of_data = rows.whole("data_type", len(WIDTHS))
    sizes = rows.whole("count", LONGEST_NS) * take(WIDTHS, kinds_of_data, 0)
    own = {
        x: columns[x]
        for x in ("device", "op_name", "op_type", "model_id", "start_ns", "duration_ns")
    }
    own |= {"full_name": names, "bytes": np.where(sizes > 0, sizes, UNKNOWN)}
    own |= {name: rows.text(name) for name in ("group", "algorithm")}
    return Table(columns | _counters(rows)), Table(own)[np.flatnonzero(is_collective)]


def span_columns(rows: Rows) -> dict[str, Column]:
    return {
        "thread": rows.whole("thread", absent=0).astype(np.uint32),
        "level": Text.named(rows.whole("level_id"), lambda n: LEVELS.get(n, str(n))),
        "name": Text.coded((names := rows.text("name")).codes, [x or "?" for x in names.labels]),
        "subject": Text.constant(None, rows.count),
        "from_events": repeat(False, rows.count, np.bool_),
        "start_ns": rows.whole("start_ns", 2**62, 0),
        "duration_ns": rows.whole("duration_ns", LONGEST_NS, 0),
    }
