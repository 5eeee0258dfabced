"""Hooks for gRPC servers, threaded and asyncio: each gets an interceptor ahead of its own."""

from __future__ import annotations

import inspect
from collections.abc import AsyncIterator, Iterator
from functools import partial
from time import monotonic
from typing import Any

from ge_prof._current import current, unclaimed
from ge_prof._event_loop import pulse
from ge_prof._fast import request_begin, request_end
from ge_prof._process import start_if_monitored
from ge_prof.hooks._http import trace_id
from ge_prof.hooks._patching import Function, Patches, quietly

KINDS = ("unary_unary", "unary_stream", "stream_unary", "stream_stream")
# The codes that HTTP gateways turn into 5xx.
SERVER_ERRORS = {2: "UNKNOWN", 4: "DEADLINE_EXCEEDED", 12: "UNIMPLEMENTED", 13: "INTERNAL"}
SERVER_ERRORS |= {14: "UNAVAILABLE", 15: "DATA_LOSS"}
INTERCEPTORS_AT = 2


class _Call:
    def __init__(self, details: Any, context: Any) -> None:
        self._details, self._context = details, context

    def __enter__(self) -> None:
        metadata = dict(self._details.invocation_metadata or ())
        given = metadata.get("x-request-id") or trace_id(metadata.get("traceparent"))
        pulse(monotonic())
        current.set(request := request_begin(self._details.method, given, 0))
        unclaimed.add(request)
        self._request = request

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        # An abort raises too, and then the code says whose fault it is.
        code: Any = self._context.code() if hasattr(self._context, "code") else None
        number = code.value[0] if hasattr(code, "value") else code
        has_raised = kind is not None and kind is not GeneratorExit
        pulse(monotonic())
        current.set(0)
        unclaimed.discard(self._request)
        if number or not has_raised:
            request_end(self._request, SERVER_ERRORS.get(number))
        else:
            request_end(self._request, kind.__name__ if kind else None)


def _timed(behaviour: Function, details: Any, streams: bool) -> Function:
    def plain(request: Any, context: Any, *more: Any) -> Any:
        with _Call(details, context):
            return behaviour(request, context, *more)

    def generator(request: Any, context: Any) -> Iterator[Any]:
        with _Call(details, context):
            yield from behaviour(request, context)

    async def coroutine(request: Any, context: Any) -> Any:
        with _Call(details, context):
            return await behaviour(request, context)

    async def async_generator(request: Any, context: Any) -> AsyncIterator[Any]:
        with _Call(details, context):
            responses = behaviour(request, context)
            try:
                async for response in responses:
                    yield response
            finally:
                await responses.aclose()

    wrapper: Function = plain
    if inspect.isasyncgenfunction(behaviour):
        wrapper = async_generator
    elif inspect.iscoroutinefunction(behaviour):
        wrapper = coroutine
    elif streams and not getattr(behaviour, "experimental_non_blocking", False):
        wrapper = generator
    vars(wrapper).update(getattr(behaviour, "__dict__", {}))  # where the server looks for options
    return wrapper


def _followed(grpc: Any, handler: Any, details: Any) -> Any:
    if handler is not None and start_if_monitored():
        with quietly:
            kind = KINDS[2 * bool(handler.request_streaming) + bool(handler.response_streaming)]
            behaviour = _timed(getattr(handler, kind), details, handler.response_streaming)
            make = getattr(grpc, f"{kind}_rpc_method_handler")
            return make(behaviour, handler.request_deserializer, handler.response_serializer)
    return handler


def _server(interceptor: object, original: Function) -> Function:
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        start_if_monitored()
        if len(args) > INTERCEPTORS_AT:
            theirs = args[INTERCEPTORS_AT] or ()
            args = (*args[:INTERCEPTORS_AT], [interceptor, *theirs], *args[INTERCEPTORS_AT + 1 :])
        else:
            kwargs["interceptors"] = [interceptor, *(kwargs.get("interceptors") or ())]
        return original(*args, **kwargs)

    return wrapper


def patch(grpc: Any, patches: Patches) -> None:
    def intercept(_: object, continuation: Function, details: Any) -> Any:
        return _followed(grpc, continuation(details), details)

    async def intercept_async(_: object, continuation: Function, details: Any) -> Any:
        return _followed(grpc, await continuation(details), details)

    for module, method in ((grpc, intercept), (getattr(grpc, "aio", None), intercept_async)):
        if base := getattr(module, "ServerInterceptor", None):
            interceptor = type(base)("Interceptor", (base,), {"intercept_service": method})()
            patches.wrap(module, "server", partial(_server, interceptor))
