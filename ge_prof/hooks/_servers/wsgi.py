"""What a WSGI framework's hook needs, under whichever server."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from time import monotonic
from typing import Any

from ge_prof._in_process._fast import request_chunk
from ge_prof._in_process.current import current
from ge_prof._in_process.patching import Function, quietly
from ge_prof._in_process.process import start_if_monitored
from ge_prof.hooks._servers.exchange import Exchange, exchange_now

Environ = dict[str, Any]


def status_of(line: object) -> int:
    """From "200 OK"; or 0."""
    code = line[:3].decode("latin-1") if isinstance(line, bytes) else str(line)[:3]
    return int(code) if code.isdecimal() else 0


def ids_of(environ: Environ) -> tuple[str, bytes | None, str | None]:
    given = environ.get("HTTP_X_REQUEST_ID")
    return (
        environ.get("REQUEST_METHOD", ""),
        given and given.encode("latin-1", "replace"),
        environ.get("HTTP_TRACEPARENT"),
    )


class WsgiExchange(Exchange):
    first_written = 0.0

    def wrote(self) -> None:
        """For a WSGI body of no stated length. Only a second piece shows that it is a stream."""
        if not self.first_written:
            self.first_written = monotonic()
            return
        if self.first_written > 0:
            request_chunk(self.request, monotonic() - self.first_written)
            self.first_written = -1
        request_chunk(self.request, 0)


class _Exchange(WsgiExchange):
    headers: Any = ()
    has_length: bool | None = None

    def __init__(self, environ: Environ, start_response: Function) -> None:
        super().__init__(*ids_of(environ))
        self._start_response = start_response

    def start_response(self, status: str, *more: Any, **named: Any) -> Any:
        self.status, self.headers = status_of(status), more[0] if more else ()
        return self._start_response(status, *more, **named)

    def note_piece(self) -> None:
        if self.has_length is None:
            self.has_length = True
            with quietly:
                self.has_length = any(x[0].lower() == "content-length" for x in self.headers)
        if not self.has_length:
            self.wrote()

    def call(self, function: Function, *args: Any) -> Any:
        token = current.set(self.request)
        try:
            return function(*args)
        except BaseException as error:
            self.end(None if isinstance(error, StopIteration) else error)
            raise
        finally:
            current.reset(token)


class _Body:
    """The request lasts until this has been read, closed or dropped."""

    def __init__(self, exchange: _Exchange, body: Any, close: Function | None) -> None:
        self._exchange, self._body, self._close = exchange, body, close
        self._items: Iterator[bytes] | None = None

    def __getattr__(self, name: str) -> Any:
        return getattr(vars(self).get("_body"), name)

    def __iter__(self) -> _Body:
        return self

    def __next__(self) -> Any:
        if self._items is None:
            self._items = self._exchange.call(iter, self._body)
        if piece := self._exchange.call(next, self._items):
            self._exchange.note_piece()
        return piece

    def close(self) -> None:
        self._exchange.end(client_has_gone=True)  # if it has not been read, that is why
        if self._close:
            self._close()

    def __del__(self) -> None:
        if self._exchange.request:
            self._exchange.end(client_has_gone=True)


def _is_a_file(body: object, environ: Environ) -> bool:
    """uWSGI's file_wrapper is a function, which gives the file itself back."""
    wrapper = environ.get("wsgi.file_wrapper")
    if isinstance(wrapper, type):
        return isinstance(body, wrapper)
    return wrapper is not None and hasattr(body, "read")


def _serve(app: Function, environ: Environ, start_response: Function) -> Any:
    exchange = _Exchange(environ, start_response)
    body = exchange.call(app, environ, exchange.start_response)
    # The server has faster ways with these, for which it must get the very object.
    if isinstance(body, (list, tuple)) or getattr(body, "streaming", None) is False:
        exchange.end()
    elif not _is_a_file(body, environ):
        return _Body(exchange, body, getattr(body, "close", None))
    else:
        try:
            body.close = _Body(exchange, None, body.close).close
        except AttributeError:
            exchange.end()
    return body


def _is_passing_through(environ: Environ) -> bool:
    """Whether it is the request of a layer further out. Once that has reached its handler, a call
    to an app is a new request, unless that handler is a bridge."""
    if (outer := exchange_now()) is None:
        return False
    is_of_test_client = "werkzeug.request" in environ
    if outer.is_on_loop and outer.method == environ.get("REQUEST_METHOD") and not is_of_test_client:
        outer.is_routed = False
    return not outer.is_routed


def application(original: Function) -> Function:
    """For a framework's `__call__`."""

    def wrapper(self: object, environ: Environ, start_response: Function) -> Any:
        if _is_passing_through(environ) or not start_if_monitored():
            return original(self, environ, start_response)
        return _serve(partial(original, self), environ, start_response)

    return wrapper
