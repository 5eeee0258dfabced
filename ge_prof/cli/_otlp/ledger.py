"""What has been sent to one receiver. It is an SQLite file, for its atomic writes."""

from __future__ import annotations

import hashlib
import os
import sqlite3
from collections.abc import Container, Iterable
from pathlib import Path
from typing import IO, Any

from ge_prof._in_process.errors import Error
from ge_prof._in_process.locks import lock

SCHEMA = """
BEGIN;
CREATE TABLE IF NOT EXISTS sent (monitor TEXT, mark INTEGER, start_ns INTEGER, sent_ns INTEGER);
CREATE INDEX IF NOT EXISTS by_work ON sent (monitor, mark);
CREATE TABLE IF NOT EXISTS logs (name TEXT PRIMARY KEY, size INTEGER, last_offset INTEGER);
CREATE TABLE IF NOT EXISTS streams (name TEXT PRIMARY KEY);
PRAGMA user_version = 1;
COMMIT;
"""
SAME_START_NS = 10**9  # a start is put on the wall clock anew whenever it is written
REMEMBERED_NS = 3600 * 10**9

Key = tuple[str, int, int]  # the monitor's name; a number that hardly any other work has; the start


def _hold(path: Path) -> IO[bytes]:
    try:
        file = os.fdopen(os.open(path, os.O_RDWR | os.O_CREAT, 0o640), "rb")
    except OSError as error:
        raise Error(f"{path}: {error.strerror}; name another file with --state") from None
    if not lock(file.fileno()):
        raise Error(f"{path}: another --follow is sending these to that receiver")
    return file


class Ledger:
    """`logs` has how far each log is done with. `sent` has the work that is not yet behind that."""

    def __init__(self, path: Path | None, stream: str) -> None:
        self._path, self._held = path, _hold(path) if path else None
        # SQLite's own locks would be lost whenever a look through the folder closed this file.
        address = f"{path.resolve().as_uri()}?nolock=1" if path else ":memory:"
        self._database = sqlite3.connect(address, uri=True)
        try:
            self._database.executescript(SCHEMA)
            rows = self._database.execute("SELECT * FROM logs").fetchall()
            streams = self._database.execute("SELECT * FROM streams").fetchall()
        except sqlite3.Error as error:
            raise Error(f"{self._path}: {error}") from None
        if streams not in ([], [(stream,)]):
            raise Error(f"{path}: it is for another receiver, --pid or --model; name another file")
        self._change("REPLACE INTO streams VALUES (?)", [(stream,)])
        self.logs: dict[str, tuple[int, int]] = {name: (size, last) for name, size, last in rows}

    @property
    def is_deleted(self) -> bool:
        return bool(self._held and not os.fstat(self._held.fileno()).st_nlink)

    def _change(self, statement: str, rows: Iterable[tuple[Any, ...]]) -> None:
        try:
            with self._database:
                self._database.executemany(statement, rows)
        except sqlite3.Error as error:
            raise Error(f"{self._path}: {error}") from None

    def has(self, key: Key) -> bool:
        query = "SELECT 1 FROM sent WHERE monitor = ? AND mark = ? AND abs(start_ns - ?) < ?"
        return bool(self._database.execute(query, (*key, SAME_START_NS)).fetchone())

    def add(self, keys: Iterable[Key], now_ns: int) -> None:
        self._change("INSERT INTO sent VALUES (?, ?, ?, ?)", ((*key, now_ns) for key in keys))

    def advance(self, logs: dict[str, tuple[int, int]], seen: Container[Any], now_ns: int) -> None:
        """Forgets the logs that are not given, and in time, the work that is no longer `seen`."""
        changed = [(name, *now) for name, now in logs.items() if self.logs.get(name) != now]
        self._change("REPLACE INTO logs VALUES (?, ?, ?)", changed)
        self._change("DELETE FROM logs WHERE name = ?", zip(self.logs.keys() - logs.keys()))
        self.logs = logs
        query = "SELECT monitor, mark FROM sent WHERE sent_ns < ?"
        old = self._database.execute(query, [now_ns - REMEMBERED_NS]).fetchall()
        gone = (one for one in old if one not in seen)
        self._change("DELETE FROM sent WHERE monitor = ? AND mark = ?", gone)


class Ledgers:
    """One in each folder, or else the one `given`. `stream` says what is sent, and to whom."""

    def __init__(self, stream: str, given: Path | None) -> None:
        self._digest, self._given = hashlib.sha256(stream.encode()).hexdigest()[:12], given
        self._open: dict[Path, Ledger] = {}

    def of(self, folder: Path) -> Ledger:
        path = self._given or folder / f"ge_prof_otlp_{self._digest}.sent"
        if path not in self._open or self._open[path].is_deleted:
            self._open[path] = Ledger(path, self._digest)
        return self._open[path]
