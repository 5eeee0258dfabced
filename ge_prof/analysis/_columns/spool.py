"""Bytes that are put by for later: in memory while they are few, then in a temporary file."""

from __future__ import annotations

import tempfile
import threading
import weakref
from collections.abc import Callable

from ge_prof._in_process.errors import Error

IN_MEMORY = 16 << 20


class Spool:
    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(IN_MEMORY)  # noqa: SIM115
        self._lock = threading.Lock()
        self._size = 0
        weakref.finalize(self, self._file.close)

    def put(self, data: bytes | memoryview) -> Callable[..., bytes]:
        """Returns the function that gives the data back, or its bytes from `start` to `end`."""
        with self._lock:
            try:
                self._file.seek(offset := self._size)
                self._size += (size := self._file.write(data))
                self._file.flush()
            except OSError as error:
                raise Error(
                    f"cannot write a temporary file: {error.strerror}; "
                    "set TMPDIR to a folder with room, or read less with --since"
                ) from None

        def get(start: int = 0, end: int = size) -> bytes:
            with self._lock:
                self._file.seek(offset + start)
                return self._file.read(end - start)

        return get
