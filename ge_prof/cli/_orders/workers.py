"""The live processes that have a journal in a folder, and their answers to an order."""

from __future__ import annotations

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ge_prof._in_process.locks import is_locked


@dataclass
class Worker:
    journal: Path
    alive: bool = True
    host: str | None = None
    answer: dict[str, Any] | None = None
    _read_to: int = 0

    @property
    def pid(self) -> str:
        return self.journal.name.split("_")[2]

    @property
    def finished(self) -> bool:
        return bool(self.answer and self.answer.get("finished"))

    def catch_up(self, order_id: str) -> None:
        self.alive = is_locked(self.journal) is not False
        try:
            with self.journal.open("rb") as file:
                if os.fstat(file.fileno()).st_size < self._read_to:  # it was rotated
                    self._read_to = 0
                file.seek(self._read_to)
                text = file.read()
        except FileNotFoundError:
            return
        whole = text[: text.rfind(b"\n") + 1]
        self._read_to += len(whole)
        for line in whole.splitlines():
            if b'"event":"process"' in line or b'"event":"answer"' in line:
                self._take(line, order_id)

    def _take(self, line: bytes, order_id: str) -> None:
        try:
            event = json.loads(line)
        except ValueError:
            return
        self.host = event.get("host", self.host)
        if event.get("request") == order_id:
            self.answer = event


class Workers:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._known: dict[Path, Worker] = {}

    def poll(self, order_id: str) -> list[Worker]:
        """Those alive now, and those that were at an earlier poll."""
        for path in sorted(self._folder.glob("ge_prof_*_*.jsonl")):
            is_new = path not in self._known and ".old" not in path.suffixes
            if is_new and is_locked(path) is not False:
                self._known[path] = Worker(path)
        for worker in self._known.values():
            worker.catch_up(order_id)
        return list(self._known.values())
