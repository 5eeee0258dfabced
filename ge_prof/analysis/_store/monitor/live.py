"""The live states in /dev/shm: the present of processes on this host, or their last moment."""

from __future__ import annotations

import contextlib
import ctypes
import fcntl
import os
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from ge_prof._in_process.locks import is_locked
from ge_prof._in_process.native import ffi, lib
from ge_prof.analysis._store import abi

SHM, PREFIX = Path("/dev/shm"), "ge_prof_live_"
LARGEST, MOST_COPIES = 64 << 20, 5


class Live(NamedTuple):
    path: Path
    stem: str
    folder: Path
    identity: tuple[int, int]  # its folder's device and inode
    frozen_ns: int  # or 0


def _label(fd: int) -> abi.LiveLabel | None:
    size = ctypes.sizeof(abi.LiveLabel)
    label = abi.LiveLabel.from_buffer_copy(os.pread(fd, size, 0).ljust(size, b"\0"))
    return label if label.magic == abi.LIVE_MAGIC else None


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[int]:
    fd = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW)
    try:
        yield fd
    finally:
        os.close(fd)


def list_live() -> list[Live]:
    """Call it before listing the folders, so that one which is rescued meanwhile is not missed."""
    found = []
    for path in SHM.glob(f"{PREFIX}*"):
        with contextlib.suppress(OSError), _opened(path) as fd:
            if label := _label(fd):
                stem, folder = os.fsdecode(label.stem), Path(os.fsdecode(label.folder))
                identity = label.folder_device, label.folder_inode
                found.append(Live(path, stem, folder, identity, label.frozen_ns))
    return found


def _identity(folder: Path) -> tuple[int, int] | None:
    try:
        found = os.stat(folder)
    except OSError:
        return None
    return found.st_dev, found.st_ino


def in_folders(states: list[Live], folders: Iterable[Path]) -> Iterator[tuple[Path, Live]]:
    """Each with its folder, which may have been renamed, or have another path in a container."""
    known = {_identity(folder): folder for folder in folders} if states else {}
    known.pop(None, None)
    for live in states:
        journal = f"{live.stem.partition('.')[0]}.jsonl"
        there = _identity(live.folder)
        folder = known.get(live.identity) or known.get(there)
        # A new folder may get the inode of a deleted one, or its path.
        if folder and (there == live.identity or os.path.exists(folder / journal)):
            yield folder, live


def _is_flocked(fd: int) -> bool:
    try:
        fcntl.flock(fd, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    return False


def _revision(fd: int) -> int | None:
    return label.revision if (label := _label(fd)) else None


def _copy(fd: int) -> tuple[Any, Any]:
    """With its size. The process goes on meanwhile."""
    for _ in range(MOST_COPIES):
        revision = _revision(fd)
        copy = ffi.new("uint64_t[]", min(os.fstat(fd).st_size, LARGEST) // 8)
        size = ffi.new("size_t *", os.preadv(fd, [ffi.buffer(copy)], 0))
        if _revision(fd) == revision:
            break
    return copy, size


def read_live(live: Live) -> tuple[bytes, bool]:
    """Its totals, and whether its process is alive. There are none if it has gone."""
    try:
        with _opened(live.path) as fd:
            is_alive = _is_flocked(fd) if (held := is_locked(live.path)) is None else held
            # One that has just been removed has no lock, and the folder has its last totals.
            if (
                not os.fstat(fd).st_nlink
                or not (label := _label(fd))
                or os.fsdecode(label.stem) != live.stem
            ):
                return b"", False
            copy, size = _copy(fd)
    except OSError:
        return b"", False
    if not (totals := lib.ge_prof_private_live_totals(copy, size, time.time_ns() * is_alive)):
        return b"", False
    try:
        return ffi.buffer(totals, size[0])[:], is_alive
    finally:
        lib.free(totals)
