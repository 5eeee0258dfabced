"""The SQLite databases of msprof and torch_npu. They are never written to, nor locked."""

from __future__ import annotations

import contextlib
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from ge_prof.analysis._store.exports.rows import TENSORS, TEXTS, BadExport, column_of

ROWS_AT_ONCE = 1 << 15
NO_TASKS = "it lacks the table TASK; give the profiler's own database, such as msprof_*.db"
OF_KERNEL = {"name": "name", "type": "opType", "engine": "taskType", "state": "opState"}
OF_KERNEL |= {"hf32": "hf32Eligible"}
OF_KERNEL |= {x: x.replace("types", "datatypes").replace("_", "") for x in TENSORS}
ALL_TEXTS = {*TEXTS, "kind", "group", "algorithm", "level"}


def _text(column: str) -> str:
    return f"(SELECT value FROM STRING_IDS WHERE id = {column})"


def _arrow(name: str) -> tuple[str, Any]:
    """A column's type in SQL and in Arrow. A counter's name has its core, and then a space."""
    if name in ALL_TEXTS:
        return "BLOB", pa.binary()
    return ("REAL", pa.float64()) if " " in name else ("INTEGER", pa.int64())


class Database:
    """Releases differ in their tables and columns, and what one lacks is null."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.troubles: set[str] = set()
        tables = self.all("SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0")
        self._tables = {name for (name,) in tables}

    @contextlib.contextmanager
    def _cursor(self, query: str) -> Iterator[sqlite3.Cursor]:
        try:
            connection = sqlite3.connect(f"{self.path.as_uri()}?immutable=1", uri=True)
            with contextlib.closing(connection):
                connection.text_factory = lambda data: data.decode(errors="replace")
                yield connection.execute(query)
        except sqlite3.Error as error:
            raise BadExport(f"not read as a database: {error}") from None

    def all(self, query: str, table: str | None = None) -> list[Any]:
        """None, if it lacks that table."""
        if table and not self.has(table):
            return []
        with self._cursor(query) as cursor:
            return cursor.fetchall()

    def has(self, *tables: str) -> bool:
        return self._tables.issuperset(tables)

    def _column(self, table: str, *names: str) -> str:
        known = {row[1].lower() for row in self.all(f"PRAGMA table_info({table})", table)}
        return next((f"{table}.{name}" for name in names if name.lower() in known), "NULL")

    def _batches(self, columns: dict[str, str], source: str) -> Iterator[Any]:
        fields = ", ".join(f"CAST({sql} AS {_arrow(name)[0]})" for name, sql in columns.items())
        with self._cursor(f"SELECT {fields} FROM {source}") as cursor:
            while rows := cursor.fetchmany(ROWS_AT_ONCE):
                values = zip(columns, zip(*rows))
                yield pa.table({name: pa.array(own, _arrow(name)[1]) for name, own in values})

    def _counters(self) -> tuple[dict[str, str], str]:
        """It has a row for each counter of each task."""
        names = "SELECT DISTINCT name FROM TASK_PMU_INFO"
        query = f"SELECT CAST(name AS INTEGER), {_text('name')} FROM ({names})"
        try:
            known = {column_of(str(text)): n for n, text in self.all(query, "TASK_PMU_INFO")}
        except BadExport as error:
            self.troubles.add(f"its counters are {error}")
            return {}, ""
        ids = {name: n for name, n in known.items() if name and " " in name}
        means = "".join(f", avg(CASE name WHEN {n} THEN value END) AS c{n}" for n in ids.values())
        join = f" LEFT JOIN (SELECT globalTaskId AS id{means} FROM TASK_PMU_INFO GROUP BY 1) AS pmu"
        join += " ON pmu.id = TASK.globalTaskId"
        return {name: f"c{n}" for name, n in ids.items()}, join * bool(ids)

    def _launched(self, table: str) -> tuple[dict[str, str], str]:
        """When the host launched each row, and in which of torch's steps."""
        if not self.has("CANN_API"):
            return {}, ""
        columns = {"time": "CANN_API.endNs", "thread": "CANN_API.globalTid & 4294967295"}
        if self.has("STEP_TIME"):
            within = "CANN_API.startNs BETWEEN STEP_TIME.startNs AND STEP_TIME.endNs"
            columns["step"] = f"(SELECT id FROM STEP_TIME WHERE {within})"
        return columns, f" LEFT JOIN CANN_API ON CANN_API.connectionId = {table}.connectionId"

    def _device_tasks(self, with_tensors: bool) -> Iterator[Any]:
        (columns, source), (launched, join) = self._counters(), self._launched("TASK")
        source, columns = f"TASK{source}{join}", columns | launched
        columns |= {
            x: self._column("TASK", f"{x}Id") for x in ("device", "stream", "task", "context")
        }
        columns |= {"model_id": self._column("TASK", "modelId"), "kind": _text("TASK.taskType")}
        columns |= {
            "start_ns": "TASK.startNs",
            "duration_ns": "TASK.endNs - TASK.startNs",
            "name": "NULL",
        }
        if self.has(info := "COMPUTE_TASK_INFO"):
            source += f" LEFT JOIN {info} ON {info}.globalTaskId = TASK.globalTaskId"
            wanted = {x: own for x, own in OF_KERNEL.items() if with_tensors or x not in TENSORS}
            columns |= {name: _text(self._column(info, own)) for name, own in wanted.items()}
            columns["blocks"] = self._column(info, "blockDim", "blockNum")
            columns["mix_blocks"] = self._column(info, "mixBlockDim", "mixBlockNum")
        if self.has(info := "COMMUNICATION_TASK_INFO"):
            columns["is_step"] = f"TASK.globalTaskId IN (SELECT globalTaskId FROM {info})"
        return self._batches(columns, f"{source} WHERE TASK.endNs >= TASK.startNs")

    def _collectives(self) -> Iterator[Any]:
        table = "COMMUNICATION_OP"
        texts = {"name": "opName", "type": "opType", "group": "groupName", "algorithm": "algType"}
        columns, join = self._launched(table)
        columns |= {name: _text(self._column(table, own)) for name, own in texts.items()}
        columns |= {
            "count": self._column(table, "count"),
            "data_type": self._column(table, "dataType"),
        }
        columns |= {
            "start_ns": f"{table}.startNs",
            "duration_ns": f"{table}.endNs - {table}.startNs",
        }
        columns["device"] = (
            f"coalesce({self._column(table, 'deviceId')}, (SELECT min(deviceId) FROM TASK))"
        )
        columns["engine"] = "'COMMUNICATION'"
        return self._batches(columns, f"{table}{join} WHERE {table}.endNs >= {table}.startNs")

    def tasks(self, with_tensors: bool) -> Iterator[Any]:
        if not self.has("TASK", "STRING_IDS"):
            raise BadExport(NO_TASKS)
        yield from self._device_tasks(with_tensors)
        if self.has("COMMUNICATION_OP"):
            yield from self._collectives()

    def spans(self) -> Iterator[Any]:
        if self.has("CANN_API", "STRING_IDS"):
            columns = {
                "thread": "globalTid & 4294967295",
                "level_id": "type",
                "name": _text("name"),
            }
            columns |= {"start_ns": "startNs", "duration_ns": "endNs - startNs"}
            yield from self._batches(columns, "CANN_API WHERE endNs >= startNs AND startNs > 0")

    def first(self, table: str, column: str) -> Any:
        found = self.all(f"SELECT {self._column(table, column)} FROM {table} LIMIT 1", table)
        return found[0][0] if found else None

    def frequencies(self, device: int) -> list[tuple[int, int]]:
        """Each time, and the MHz from then on."""
        query = (
            "SELECT CAST(timestampNs AS INTEGER) AS t, CAST(freq AS INTEGER) AS f FROM AICORE_FREQ"
        )
        query += f" WHERE deviceId = {device} AND t >= 0 AND f BETWEEN 1 AND 100000 ORDER BY t"
        return self.all(query, "AICORE_FREQ")
