"""The graphs of a capture's models, from those files that are still what was loaded."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import lru_cache
from pathlib import Path

from ge_prof._in_process.describe import describe_model, digest_of_model
from ge_prof._in_process.errors import Error
from ge_prof.analysis._columns.table import Entry

CHANGED = "{} has changed since it was loaded, so its graph was not used"

Graph = dict[str, Entry]  # its operators, by name


@lru_cache(maxsize=64)
def _read(digest: int, path: str) -> list[Graph]:
    from ge_prof.analysis._decode.om.model import read_models  # protobuf is slow to import

    return [{op["name"]: op for op in model["operators"]} for model in read_models(Path(path))]


class Graphs:
    """`loads` are those that lasted into the capture."""

    def __init__(self, loads: Iterable[Entry], warn: Callable[[str], None]) -> None:
        self._warn = warn
        self._loads: dict[str | None, list[Entry]] = defaultdict(list)
        self._found: dict[str | None, Graph | None] = {}
        for load in loads:
            self._loads[load["model"]].append(load)

    def _find(self, loads: list[Entry]) -> Graph | None:
        if len({load.get("digest") for load in loads}) != 1:
            return None
        path, digest, name = (loads[-1].get(key) for key in ("path", "digest", "name"))
        if not path or not digest or "\0" in path or describe_model(path)["state"] != "whole":
            return None
        if digest_of_model(path) != digest:
            self._warn(CHANGED.format(path))
            return None
        try:
            graphs = _read(digest, path)
        except Error as error:
            self._warn(f"{error}, so its graph was not used")
            return None
        members = (x for index, x in enumerate(graphs) if str(name).endswith(f"[{index}]"))
        return next(members, None) if graphs[1:] else graphs[0]

    def of(self, model: str | None) -> Graph | None:
        if model not in self._found:
            self._found[model] = self._find(self._loads[model])
        return self._found[model]
