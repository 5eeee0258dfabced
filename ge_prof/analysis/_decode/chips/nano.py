"""Nano's records, each a whole task, and the .dbg files that name its operators."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ge_prof.analysis._columns.table import Array, Table, repeat
from ge_prof.analysis._decode.device import UNKNOWN, Device, Log
from ge_prof.analysis._store.folder import Folder
from ge_prof.analysis._store.index import Index
from ge_prof.analysis._store.records import Layout, dtype_of

FIELDS = {"model": ("u1", 1), "task": ("<u2", 6), "start_low": ("<u4", 8), "ticks": ("<u4", 12)}
FIELDS |= {"cycles_low": ("<u4", 16), "start_middle": ("<u2", 20), "start_high": ("u1", 22)}
FIELDS |= {"cycles_high": ("u1", 23), "counters": ("(10,)<u4", 24)}
STREAM = "nano_stars_profile"
RECORD = Layout(dtype_of(64, FIELDS))

DBG_MAGIC = b"\x5a" * 4
ITEM = struct.Struct("<II")
OPERATOR = struct.Struct("<II4xI5xI")  # task, stream, engine, and the length of its items
OPERATOR_LIST, NAME, TYPE = 1, 0, 1


class Operator(NamedTuple):
    stream: int
    engine: int
    name: str | None
    type: str | None


def begins(records: Array) -> Array:
    low, middle, high = (
        records[f"start_{part}"].astype(np.uint64) for part in ("low", "middle", "high")
    )
    stamps: Array = low | middle << 32 | high << 48
    return stamps


def _decode(records: Array) -> Table:
    unknown, begin = repeat(UNKNOWN, len(records)), begins(records)
    return Table(
        {
            **dict.fromkeys(("stream", "context", "queue_type"), unknown),
            "task": records["task"].astype(np.int64),
            "begin": begin,
            "end": begin + records["ticks"],
            "model_id": records["model"].astype(np.uint32),
        }
    )


def log(device: Device) -> Log:
    return Log(Index(RECORD.dtype, begins).of(device.pieces(STREAM, RECORD)), _decode, False)


def _items(data: bytes) -> Iterator[tuple[int, bytes]]:
    at = 0
    while at < len(data):
        kind, size = ITEM.unpack_from(data, at)
        at += ITEM.size + size
        yield kind, data[at - size : at]
    if at > len(data):
        raise struct.error


def _operators(body: bytes) -> Iterator[tuple[int, Operator]]:
    at = 4  # past their count
    while at < len(body):
        task, stream, engine, size = OPERATOR.unpack_from(body, at)
        at += OPERATOR.size + size
        items = _items(body[at - size : at])
        texts = {
            k: text.partition(b"\0")[0].decode(errors="replace") for k, text in items if k <= TYPE
        }
        yield task, Operator(stream, engine, texts.get(NAME), texts.get(TYPE))


def read_operators(host: Folder, model: str) -> dict[int, Operator]:
    """By task id, as far as the model's .dbg file can be read."""
    found = [
        path for path in (host.path / "data").glob("*.dbg") if path.stem == model and path.is_file()
    ]
    operators: dict[int, Operator] = {}
    if not found:
        host.warn(f"model {model}'s operators have no names; copy {model}.dbg here", "data")
        return operators
    try:
        data = found[0].read_bytes()
        if data[4:8] != DBG_MAGIC:
            raise struct.error
        for kind, body in _items(data[8:]):
            operators.update(_operators(body) if kind == OPERATOR_LIST else ())
    except (OSError, struct.error):
        host.warn("unreadable, cut or damaged, so operators may lack names", f"data/{model}.dbg")
    return operators
