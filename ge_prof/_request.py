"""A request for a timed capture: one file in the journal's folder. It carries no path, so whoever
can ask for a capture cannot choose where it is written."""

from __future__ import annotations

import json
import os
import stat
from typing import NamedTuple

FILE_NAME = "ge_prof_request.json"
VERSION = 1
MAX_SECONDS = 86400
MAX_SIZE = 1024


class Request(NamedTuple):
    id: str
    seconds: float
    deadline_ns: int  # since the epoch; no worker goes on past it, however late it starts

    def encode(self) -> bytes:
        return json.dumps({"version": VERSION, **self._asdict()}).encode()


def read_request(folder: str) -> Request | None:
    """None if there is none, or the file is anything else."""
    try:
        fd = os.open(os.path.join(folder, FILE_NAME), os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW)
        try:
            regular = stat.S_ISREG(os.fstat(fd).st_mode)
            fields = json.loads(os.read(fd, MAX_SIZE) if regular else b"")
        finally:
            os.close(fd)
        request = Request(str(fields["id"]), float(fields["seconds"]), int(fields["deadline_ns"]))
    except (OSError, ValueError, LookupError, TypeError, OverflowError, RecursionError):
        return None
    return request if 0 < request.seconds <= MAX_SECONDS and request.deadline_ns < 2**63 else None
