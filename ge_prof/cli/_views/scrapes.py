"""Serves metrics over HTTP, to a bounded number of clients for a bounded time."""

from __future__ import annotations

import contextlib
import socket
import socketserver
import threading
from collections.abc import Iterable
from typing import Any
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer

from prometheus_client import CollectorRegistry, make_wsgi_app

from ge_prof.cli._views.plain import printable

MOST_CLIENTS, LONGEST_SECONDS = 32, 10  # to send a request, and again to take the answer


class NoFigures(Exception):
    """Its arguments say why."""


def _hang_up(client: socket.socket) -> None:
    with contextlib.suppress(OSError):
        client.shutdown(socket.SHUT_RDWR)


class _Handler(WSGIRequestHandler):
    timeout = LONGEST_SECONDS

    def handle(self) -> None:
        # A client that sends a byte now and then would never meet the socket's timeout.
        self._watchdog = threading.Timer(LONGEST_SECONDS, _hang_up, [self.connection])
        self._watchdog.daemon = True
        self._watchdog.start()
        try:
            with contextlib.suppress(OSError):
                super().handle()
        finally:
            self._watchdog.cancel()

    def get_environ(self) -> dict[str, Any]:
        self._watchdog.cancel()
        return super().get_environ()

    def log_message(self, *details: Any) -> None:
        pass


class ScrapeServer(socketserver.ThreadingMixIn, WSGIServer):
    daemon_threads = True
    request_queue_size = MOST_CLIENTS

    def __init__(self, host: str, port: int, registry: CollectorRegistry) -> None:
        self.address_family = socket.getaddrinfo(host, port)[0][0]
        super().__init__((host, port), _Handler)
        self._clients: list[socket.socket] = []
        self._turn, self._metrics = threading.Lock(), make_wsgi_app(registry)
        self.set_app(self._answer)

    def process_request(self, request: Any, client_address: Any) -> None:
        """The oldest client makes room, so that idle ones cannot keep a scrape out."""
        self._clients = [client for client in self._clients if client.fileno() >= 0] + [request]
        if len(self._clients) > MOST_CLIENTS:
            _hang_up(self._clients.pop(0))
        super().process_request(request, client_address)

    def _answer(self, environ: dict[str, Any], start_response: Any) -> Iterable[bytes]:
        reasons: Iterable[str] = ["an earlier scrape is still reading the folder"]
        if self._turn.acquire(timeout=LONGEST_SECONDS):
            try:
                body: Iterable[bytes] = self._metrics(environ, start_response)
                return body
            except NoFigures as nothing:
                reasons = nothing.args
            finally:
                self._turn.release()
        start_response("503 Service Unavailable", [("Content-Type", "text/plain; charset=utf-8")])
        return [f"{printable(reason)}\n".encode() for reason in reasons]
