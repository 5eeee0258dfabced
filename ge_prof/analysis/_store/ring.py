"""Reads, without changing it, the ring of an embedded collector that is running or was killed.

The layout is in c_src/collector/ring_layout.h.
"""

from __future__ import annotations

import ctypes
import os
import re
import struct
from dataclasses import dataclass, field
from pathlib import Path

from ge_prof.analysis._store import abi

SHM = Path("/dev/shm")
RING_NAME = re.compile(r"ge_prof_ring_\w+")
ENTRY = struct.Struct("<HHI")
TRIES = 20
# By version, for every released one.
BLOCK_SIZES = dict.fromkeys(range(1, abi.RING_VERSION + 1), abi.RING_BLOCK_SIZE)
BLOCK_SIZES[abi.RING_LONG_VERSION] = abi.RING_LONG_BLOCK_SIZE


@dataclass
class Tail:
    """A stream is its slices up to `size` bytes into `last_slice`, and then `data`."""

    last_slice: int
    size: int
    data: bytearray = field(default_factory=bytearray)
    deleted: int = -1  # a slice that may still be there, and whose records count as dropped


@dataclass
class Ring:
    tails: dict[str, Tail]  # by the stream's path in the capture
    losses: dict[str, int]


def _number(fd: int, offset: int) -> int:
    return int.from_bytes(os.pread(fd, 8, offset), "little")


def _unwritten_entries(fd: int, copied: list[int]) -> list[bytes]:
    """Each block's state is read before its entries, so only committed ones are taken."""
    blocks, size = [], BLOCK_SIZES[_header(fd).version]
    for index, before in enumerate(copied):
        offset = abi.RING_HEADER_SIZE + index * size
        state = _number(fd, offset)
        start = before & abi.RING_USED_MASK if before >> 32 == state >> 32 else 0
        end = min(state & abi.RING_USED_MASK, size - abi.RingBlock.entries.offset)
        if end > start:
            offset += abi.RingBlock.entries.offset + start
            blocks.append((state >> 32, os.pread(fd, end - start, offset)))
    return [entries for _, entries in sorted(blocks)]


def _header(fd: int) -> abi.RingHeader:
    return abi.RingHeader.from_buffer_copy(os.pread(fd, ctypes.sizeof(abi.RingHeader), 0))


def _snapshot(fd: int) -> tuple[abi.RingHeader, list[bytes]] | None:
    """None if the writer never keeps still for long enough."""
    for _ in range(TRIES):
        generation = _number(fd, abi.RingHeader.generation.offset)
        blocks = _unwritten_entries(fd, list(_header(fd).checkpoints[generation & 1].copied))
        header = _header(fd)  # again, for the streams that those entries brought
        if header.generation == generation == _number(fd, abi.RingHeader.generation.offset):
            return header, blocks
    return None


def _assemble(header: abi.RingHeader, blocks: list[bytes]) -> Ring:
    checkpoint = header.checkpoints[header.generation & 1]
    streams = header.streams[: header.stream_count]
    tails = [Tail(end.slice, end.size) for end in checkpoint.ends[: len(streams)]]
    sizes = [min(stream.record_size, abi.RING_BLOCK_SIZE) for stream in streams]
    for entries in blocks:
        at = 0
        while at + ENTRY.size <= len(entries):
            stream, size, _ = ENTRY.unpack_from(entries, at)
            at += ENTRY.size
            if stream >= len(tails) or at + size > len(entries):
                break
            tails[stream].data += entries[at : at + size].ljust(sizes[stream], b"\0")
            at += size + -size % abi.RING_ALIGNMENT
    if header.aged_out_next > header.aged_out and header.aging_stream < len(tails):
        tails[header.aging_stream].deleted = header.aging_slice
    aged_out = max(header.aged_out, header.aged_out_next)
    return Ring(
        {os.fsdecode(stream.name): tail for stream, tail in zip(streams, tails)},
        {"refused": header.refused, "unwritten": checkpoint.unwritten, "aged_out": aged_out},
    )


def read_ring(name: str) -> Ring | None:
    """None if it is gone, is not a ring, or is being written too fast to be caught."""
    if not RING_NAME.fullmatch(name):
        return None
    try:
        fd = os.open(SHM / name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    except OSError:
        return None
    try:
        size = os.fstat(fd).st_size - abi.RING_HEADER_SIZE
        if size <= 0 or _number(fd, 0) != abi.RING_MAGIC:
            return None
        is_known = size == abi.RING_BLOCKS * BLOCK_SIZES.get(_header(fd).version, 0)
        snapshot = _snapshot(fd) if is_known else None
        return _assemble(*snapshot) if snapshot else None
    finally:
        os.close(fd)
