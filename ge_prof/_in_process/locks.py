"""The locks by which a file shows that its process is alive."""

from __future__ import annotations

import fcntl
import os
import struct
from pathlib import Path

FLOCK = struct.Struct("hhqqi4x")


def is_locked(path: Path) -> bool | None:
    """Asks without taking the lock, so its owner is never in our way. None if there is no telling:
    the file cannot be read, or its file system has no locks."""
    try:
        fd = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        try:
            answer = fcntl.fcntl(fd, fcntl.F_OFD_GETLK, FLOCK.pack(fcntl.F_RDLCK, 0, 0, 0, 0))
        finally:
            os.close(fd)
    except OSError as error:
        return False if isinstance(error, FileNotFoundError) else None
    return bool(FLOCK.unpack(answer)[0] != fcntl.F_UNLCK)


def lock(fd: int) -> bool:
    """Holds the file until it is closed, where there are locks. False if another process does."""
    try:
        fcntl.fcntl(fd, fcntl.F_OFD_SETLK, FLOCK.pack(fcntl.F_WRLCK, 0, 0, 0, 0))
    except OSError as error:
        return not isinstance(error, (BlockingIOError, PermissionError))
    return True
