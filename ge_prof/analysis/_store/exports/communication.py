"""What torch_npu keeps beside an export: its rank, and each collective's group, waits and links."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from ge_prof.analysis._store.exports.database import Database
from ge_prof.analysis._store.exports.rows import BadExport

MAX_JSON = 256 * 10**6
# "SDMA" is the sum of those within a host.
LINKS = {"HCCS": "HCCS", "PCIE": "PCIe", "RDMA": "RoCE", "SIO": "SIO"}
RANK = re.compile(r"(?:profiler_info|ascend_\w+_profiler)_(\d{1,9})\.(?:json|db)")


class Collective(NamedTuple):
    group: str
    wait_ns: int
    links: dict[str, tuple[int, int]]  # the bytes that each moved, and the ns that took


def _millions(value: Any) -> int:
    """Bytes from MB, or ns from ms."""
    return min(max(round(float(value) * 1e6), 0), 2**53)


def _links(rows: Any) -> dict[str, tuple[int, int]]:
    return {LINKS[x]: (_millions(mb), _millions(ms)) for x, mb, ms in rows if x in LINKS and mb}


def _from_json(path: Path) -> Iterator[tuple[str, Collective]]:
    if path.stat().st_size > MAX_JSON:
        raise BadExport(f"larger than {MAX_JSON // 10**6} MB, which is the limit")
    for step in json.loads(path.read_bytes()).values():
        for key, entry in (item for kind in step.values() for item in kind.items()):
            name, _, group = key.partition("@")
            links = entry.get("Communication Bandwidth Info", {}).items()
            moved = _links(
                (x, own["Transit Size(MB)"], own["Transit Time(ms)"]) for x, own in links
            )
            wait_ns = _millions(entry["Communication Time Info"]["Wait Time(ms)"])
            yield name, Collective(group, wait_ns, moved)


def _from_database(path: Path) -> Iterator[tuple[str, Collective]]:
    database = Database(path)
    links: dict[str, list[Any]] = {}
    table, columns = "CommAnalyzerBandwidth", "transport_type, transit_size, transit_time"
    for name, *link in database.all(f"SELECT DISTINCT hccl_op_name, {columns} FROM {table}", table):
        links.setdefault(name, []).append(link)
    table = "CommAnalyzerTime"
    for name, group, ms in database.all(
        f"SELECT hccl_op_name, group_name, wait_time FROM {table}", table
    ):
        yield name, Collective(str(group), _millions(ms), _links(links.get(name, ())))


def read_collectives(folder: Path) -> dict[str, Collective]:
    """By their full names. Raises BadExport."""
    for name, read in (("communication.json", _from_json), ("analysis.db", _from_database)):
        if (path := folder / name).is_file():
            try:
                return dict(read(path))
            except (BadExport, OSError) as error:
                raise BadExport(f"{name}: {error}") from None
            except (
                ValueError,
                LookupError,
                TypeError,
                AttributeError,
                ArithmeticError,
                RecursionError,
            ):
                raise BadExport(f"{name} is damaged") from None
    return {}


def read_rank(file: Path, folder: Path | None) -> int | None:
    """torch_npu has it in the names of its files."""
    names = [file.name, *(path.name for path in (folder.glob("profiler_info_*") if folder else ()))]
    return next((int(match[1]) for match in map(RANK.fullmatch, names) if match), None)
