"""`ge-prof metrics`."""

from __future__ import annotations

import argparse
import sys
import threading
from collections.abc import Callable, Iterator
from functools import partial

from prometheus_client import CollectorRegistry, Metric, generate_latest, start_http_server
from prometheus_client.registry import Collector

from ge_prof._in_process.errors import Error
from ge_prof.analysis._decode.sources import Sources
from ge_prof.analysis._output.metrics import metrics
from ge_prof.analysis._store.memo import Memo
from ge_prof.cli._filters import why_nothing_served
from ge_prof.cli._views.plain import print_warnings


class _Looks(Collector):
    def __init__(self, look: Callable[[], Sources]) -> None:
        self._look = look
        self._turn = threading.Lock()
        self._warned: set[str] = set()

    def collect(self) -> Iterator[Metric]:
        with self._turn:
            found = list(metrics(sources := self._look()))
            print_warnings(warning for warning in sources.warnings if warning not in self._warned)
            self._warned = set(sources.warnings)
        return iter(found)


def _registry(look: Callable[[], Sources]) -> CollectorRegistry:
    registry = CollectorRegistry(auto_describe=False)
    registry.register(_Looks(look))
    return registry


def run(options: argparse.Namespace) -> int:
    if options.listen:
        host, port = options.listen
        registry = _registry(partial(Sources.of_monitors, options.folders, Memo()))
        try:
            server, thread = start_http_server(port, host, registry)
        except OSError as error:
            raise Error(f"cannot listen on {host}:{port}: {error.strerror}") from None
        shown = f"[{host}]" if ":" in host else host
        print(f"Serving http://{shown}:{server.server_port}/metrics", file=sys.stderr, flush=True)
        thread.join()
    sources = Sources.of_monitors(options.folders)
    if not (sources.monitors or sources.journals or sources.was_pruned):
        print_warnings(why_nothing_served(sources))
        return 1
    sys.stdout.buffer.write(generate_latest(_registry(lambda: sources)))
    return 0
