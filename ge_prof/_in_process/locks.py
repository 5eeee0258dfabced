"""The locks by which a file shows that its process is alive."""

import fcntl
import os
import struct
from pathlib import Path

FLOCK = struct.Struct("hhqqi4x")


def is_locked(path: Path) -> bool:
    """Asks without taking the lock, so its owner is never in our way."""
    try:
        fd = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    except FileNotFoundError:
        return False
    try:
        answer = fcntl.fcntl(fd, fcntl.F_OFD_GETLK, FLOCK.pack(fcntl.F_RDLCK, 0, 0, 0, 0))
    finally:
        os.close(fd)
    return bool(FLOCK.unpack(answer)[0] != fcntl.F_UNLCK)


def lock(fd: int) -> None:
    """Holds the file until it is closed. Raises BlockingIOError if another process does."""
    fcntl.fcntl(fd, fcntl.F_OFD_SETLK, FLOCK.pack(fcntl.F_WRLCK, 0, 0, 0, 0))
