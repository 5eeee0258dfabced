"""`ge-prof metrics`."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Iterable

from prometheus_client import CollectorRegistry, Metric, generate_latest
from prometheus_client.registry import Collector

from ge_prof._in_process.errors import Error
from ge_prof.analysis._decode.sources import Sources
from ge_prof.analysis._output.metrics import metrics
from ge_prof.analysis._output.tallies import Tallies
from ge_prof.analysis._store.memo import Memo
from ge_prof.cli._filters import why_nothing_served
from ge_prof.cli._views.plain import by_kind, print_warnings, printable
from ge_prof.cli._views.scrapes import NoFigures, ScrapeServer


def _shown(name: str) -> str:
    """Prometheus's format has an escape of its own for a line break."""
    return "\n".join(map(printable, name.split("\n")))


class _Folders(Collector):
    def __init__(self, folders: list[str], looks_again: bool) -> None:
        self._folders, self._memo, self._tallies = folders, Memo(looks_again), Tallies()
        self._warned: set[str] = set()
        self._has_had_figures = False

    def collect(self) -> Iterable[Metric]:
        sources = Sources.of_monitors(self._folders, self._memo)
        self._has_had_figures |= bool(sources.monitors or sources.journals or sources.was_pruned)
        if not (self._has_had_figures and sources.folders):
            raise NoFigures(*why_nothing_served(sources))
        found = list(metrics(sources, self._tallies, _shown))
        kinds = by_kind(sources.warnings)
        print_warnings(warning for kind, warning in kinds.items() if kind not in self._warned)
        self._warned = set(kinds)
        return found


def run(options: argparse.Namespace) -> int:
    registry = CollectorRegistry(auto_describe=False)
    registry.register(_Folders(options.folders, looks_again=bool(options.listen)))
    if options.listen:
        host, port = options.listen
        try:
            server = ScrapeServer(host, port, registry)
        except OSError as error:
            raise Error(f"cannot listen on {host}:{port}: {error.strerror}") from None
        shown = f"[{host}]" if ":" in host else host
        print(f"Serving http://{shown}:{server.server_port}/metrics", file=sys.stderr, flush=True)
        server.serve_forever()
    try:
        sys.stdout.buffer.write(generate_latest(registry))
    except NoFigures as nothing:
        print_warnings(nothing.args)
        return 1
    return 0
