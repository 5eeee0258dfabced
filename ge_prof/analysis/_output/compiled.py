"""What the models' files add to their operators' times."""

from __future__ import annotations

from ge_prof.analysis._columns.table import Entry, Table, text
from ge_prof.analysis._decode.capture import Capture
from ge_prof.analysis._decode.om.loaded import Graph

FROM_FILE = ("inputs", "outputs", "fused", "flops", "bytes")


class Compiled:
    def __init__(self) -> None:
        self._graphs: dict[str | None, Graph | None] = {}

    def add(self, capture: Capture, work: Table) -> None:
        """A name that stood for several files has none."""
        for model in text(work, "model").labels:
            graph = capture.graphs.of(model)
            if self._graphs.setdefault(model, graph) is not graph:
                self._graphs[model] = None

    def of(self, op: Entry) -> Entry:
        compiled = (self._graphs.get(op["model"]) or {}).get(op["name"], {})
        found = {key: compiled.get(key) for key in FROM_FILE}
        # Each of an operator's kernels is a task.
        seconds = op["total_ns"] / 1e9 / op["count"] * compiled.get("kernels", 0)
        rates = {
            x: found[x] / seconds if seconds and found[x] else None for x in ("flops", "bytes")
        }
        return found | {f"{x}_per_second": rate for x, rate in rates.items()}
