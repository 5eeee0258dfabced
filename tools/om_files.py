"""Generates files with an OM's header, partition table and SoC attribute, and no real model."""

from __future__ import annotations

import struct
from pathlib import Path

HEADER_SIZE = 256
MODEL_DEFINITION, WEIGHTS = 0, 1


def _field(tag: int, body: bytes) -> bytes:
    """A length-delimited protobuf field."""
    length, size = bytearray(), len(body)
    while size >= 0x80:
        length.append(size & 0x7F | 0x80)
        size >>= 7
    return bytes([tag, *length, size]) + body


def _attribute(key: bytes, value: bytes) -> bytes:
    return _field(0x5A, _field(0x0A, key) + _field(0x12, _field(0x12, value)))


def definition(soc: str | None, graph_size: int) -> bytes:
    """Like ATC's, it has a command line, with the builder's paths, before the SoC."""
    text = _field(0x0A, b"model") + b"\x10\x02" + _field(0x3A, bytes(graph_size))
    text += _attribute(b"atc_cmdline", b"atc --output=/home/builder/m --soc_version=Decoy")
    return text + (_attribute(b"soc_version", soc.encode()) if soc else b"")


def write_om(
    path: Path,
    *,
    name: bytes = b"out",
    soc: str | None = "Ascend310P3",
    wide: bool = True,
    graph_size: int = 1000,
    weights_size: int = 1000,
) -> Path:
    """The weights are a hole in the file, so gigabytes cost nothing."""
    model = definition(soc, graph_size)
    entries = [(MODEL_DEFINITION, 0, len(model)), (WEIGHTS, len(model), weights_size)]
    table = struct.pack("<Q" if wide else "<I", len(entries))
    table += b"".join(struct.pack("<QQQ" if wide else "<III", *entry) for entry in entries)
    length = len(table) + len(model) + weights_size
    header = bytearray(HEADER_SIZE)
    struct.pack_into("<4sII", header, 0, b"IMOD", HEADER_SIZE, 0x20000000)
    struct.pack_into("32s", header, 84, name)
    struct.pack_into("<Q" if wide else "<I", header, 184 if wide else 76, length)
    with path.open("wb") as file:
        file.write(header + table + model)
        file.truncate(HEADER_SIZE + length)
    return path
