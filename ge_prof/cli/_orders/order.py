"""An order for a timed capture: one file in the journal's folder. It carries no path, so whoever
can ask for a capture cannot choose where it is written. c_src/recorder/keeper/order.c reads it."""

import json
from typing import NamedTuple

FILE_NAME = "ge_prof_request.json"
VERSION = 1
MAX_SECONDS = 86400


class Order(NamedTuple):
    id: str
    seconds: float
    deadline_ns: int  # since the epoch; no worker goes on past it, however late it starts

    def encode(self) -> bytes:
        return json.dumps({"version": VERSION, **self._asdict()}).encode()
