"""`ge-prof metrics`."""

from __future__ import annotations

import argparse
import sys
import threading
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Metric, generate_latest, start_http_server
from prometheus_client.registry import Collector

from ge_prof._in_process.errors import Error
from ge_prof.analysis._decode.sources import Sources
from ge_prof.analysis._output.metrics import metrics
from ge_prof.cli._filters import why_nothing_served
from ge_prof.cli._views.plain import print_warnings


class _Folders(Collector):
    def __init__(self, folders: list[str]) -> None:
        self._folders = folders
        self._turn = threading.Lock()
        self._warned: set[str] = set()

    def collect(self) -> Iterator[Metric]:
        with self._turn:
            found = list(metrics(sources := Sources.of_monitors(self._folders)))
            print_warnings(warning for warning in sources.warnings if warning not in self._warned)
            self._warned = set(sources.warnings)
        return iter(found)


def run(options: argparse.Namespace) -> int:
    registry = CollectorRegistry(auto_describe=False)
    registry.register(_Folders(options.folders))
    if options.listen:
        host, port = options.listen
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
    sys.stdout.buffer.write(generate_latest(registry))
    return 0
