"""Hooks for gRPC servers, threaded and asyncio: each gets an interceptor ahead of its own.

On the asyncio server, a plain handler gets a proxy of its context, since the real one hides its
code. A call that expires there while it waits for a thread is counted, but cannot be told from
a cancelled one.
"""

from __future__ import annotations

import asyncio
import inspect
import threading
from collections.abc import AsyncIterator
from functools import partial
from time import monotonic
from typing import Any

from ge_prof._in_process._fast import note_wait, request_chunk, request_end
from ge_prof._in_process.current import current, homes, settle, unclaimed
from ge_prof._in_process.event_loop import pulse
from ge_prof._in_process.patching import Function, Patches, argument, quietly
from ge_prof._in_process.pools import LEAST_WAIT
from ge_prof._in_process.process import has_read_config, start_if_monitored
from ge_prof.hooks._servers.exchange import begin
from ge_prof.hooks._servers.steps import NOT_STEPPING, Stepper, stepping

KINDS = ("unary_unary", "unary_stream", "stream_unary", "stream_stream")
# The codes that HTTP gateways turn into 5xx.
SERVER_ERRORS = {2: "UNKNOWN", 4: "DEADLINE_EXCEEDED", 12: "UNIMPLEMENTED", 13: "INTERNAL"}
SERVER_ERRORS |= {14: "UNAVAILABLE", 15: "DATA_LOSS"}
ENDINGS = (StopIteration, GeneratorExit, asyncio.CancelledError)
CLIENTS_LEAD = 0.01  # seconds by which a client's own deadline may cancel a call first
INTERCEPTORS_AT, LIMIT_AT = 2, 4

latest = threading.local()  # its `arrival` is the one that this thread has just matched


def _begin(details: Any, waited: float) -> int:
    metadata = dict(details.invocation_metadata or ())
    request = begin(
        details.method, metadata.get("x-request-id"), metadata.get("traceparent"), waited
    )
    if waited >= LEAST_WAIT:
        note_wait(request, waited)
    return request


class _CodeKeeper:
    """The context that an asyncio server gives a plain handler does not tell its code."""

    def __init__(self, context: Any) -> None:
        self._context, self._code = context, None

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)

    def code(self) -> Any:
        return self._code

    def set_code(self, code: Any) -> None:
        self._code = code
        self._context.set_code(code)

    def abort(self, code: Any, *args: Any, **kwargs: Any) -> Any:
        self._code = code
        return self._context.abort(code, *args, **kwargs)


class _Call(Stepper):
    def __init__(self, details: Any, context: Any, queued: float | None) -> None:
        self.context = context if hasattr(context, "code") else _CodeKeeper(context)
        loop = pulse(now := monotonic())
        waited = now - (queued or now)
        self.request = _begin(details, waited)
        self.step_began = NOT_STEPPING
        self.cannot_answer = False
        unclaimed.add(self.request)
        settle(self.request, loop and loop.task())

    def __enter__(self) -> _Call:
        current.set(self.request)
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        current.set(0)
        self.end(kind)

    def _is_knock_on(self, raised: type[BaseException]) -> bool:
        """Whether it is how gRPC tells a handler that its call is over."""
        context = self.context
        if not raised.__module__.startswith("grpc"):
            return False
        if hasattr(context, "is_active"):
            return not context.is_active()
        return hasattr(context, "done") and bool(context.cancelled() or context.done())

    def _failure(self, raised: type[BaseException] | None) -> str | None:
        code: Any = self.context.code()
        # An abort raises too, and then the code says whose fault it is.
        if number := code.value[0] if hasattr(code, "value") else code:
            return SERVER_ERRORS.get(number)
        if self.cannot_answer:
            return "INTERNAL"
        if raised and raised.__name__ == "AbortError":  # before 1.43, its code cannot be known
            return None
        if raised and not issubclass(raised, ENDINGS) and not self._is_knock_on(raised):
            return raised.__name__
        left = self.context.time_remaining()
        least = CLIENTS_LEAD if raised is asyncio.CancelledError else 0
        return "DEADLINE_EXCEEDED" if left is not None and left <= least else None

    def end(self, raised: type[BaseException] | None = None) -> None:
        request, self.request = self.request, 0
        failure = None
        with quietly:
            failure = self._failure(raised) if request else None
        pulse(monotonic())
        unclaimed.discard(request)
        request_end(request, failure)
        homes.pop(request, None)


class _Responses:
    """The server may take each on another thread, and drops the rest if the client goes."""

    def __init__(self, call: _Call, respond: Function) -> None:
        self._call, self._is_busy, self._is_wanted = call, False, True
        self._items = self._step(respond)
        with quietly:
            if isinstance(call.context, _CodeKeeper) and (task := asyncio.current_task()):
                task.add_done_callback(self._on_end)  # that context never calls its callbacks
            else:
                self._is_wanted = call.context.add_callback(self._on_end)

    def _step(self, function: Function, *args: Any) -> Any:
        token, self._is_busy = current.set(self._call.request), True
        if self._call.request:
            settle(self._call.request)
        try:
            return function(*args)
        except BaseException as error:
            self._call.end(type(error))
            raise
        finally:
            current.reset(token)
            self._is_busy = False
            if not self._is_wanted:
                self._call.end()

    def _on_end(self, *task: object) -> None:
        self._is_wanted = False
        if not self._is_busy:
            self._call.end()

    def __iter__(self) -> _Responses:
        self._items = self._step(iter, self._items)
        return self

    def __next__(self) -> Any:
        return self._step(next, self._items)


class Arrival:
    """A call that has been matched to its handler, which the server may yet never call."""

    def __init__(self, details: Any, handler: Any, is_async: bool) -> None:
        self.details, self.time = details, monotonic()
        self._takes = (bytes, str, type(None)) if is_async else (bytes,)
        self._answers_once = not handler.response_streaming
        self.call: _Call | None = None
        self._serialize = handler.response_serializer
        self._ready: tuple[Any, Any] | None = None  # a response, and its bytes or its exception

    def begin(self, context: Any, was_queued: bool) -> _Call:
        self.call = _Call(self.details, context, self.time if was_queued else None)
        return self.call

    def _serialized(self, response: Any) -> Any:
        try:
            result = self._serialize(response) if self._serialize else response
        except Exception as error:
            result = error
        if self.call and not isinstance(result, self._takes):
            self.call.cannot_answer = True
        return result

    def count_unrun(self, failure: str | None) -> None:
        request_end(_begin(self.details, monotonic() - self.time), failure)

    def answer(self, response: Any) -> Any:
        """Serialises it a moment before the server asks, so that a failure is the call's own."""
        if self._answers_once:
            self._ready = response, self._serialized(response)
        return response

    def serialize(self, response: Any) -> Any:
        ready, self._ready = self._ready, None
        result = ready[1] if ready and ready[0] is response else self._serialized(response)
        if self.call and self.call.cannot_answer:
            self.call.end()
        elif self.call and not self._answers_once:
            request_chunk(self.call.request, 0)
        if isinstance(result, Exception) and result is not response:
            raise result
        return result


def _timed(behaviour: Function, arrival: Arrival, streams: bool) -> Function:
    def plain(request: Any, context: Any, *more: Any) -> Any:
        with arrival.begin(context, was_queued=True) as call:
            return arrival.answer(behaviour(request, call.context, *more))

    def generator(request: Any, context: Any) -> _Responses:
        call = arrival.begin(context, was_queued=True)
        return _Responses(call, partial(behaviour, request, call.context))

    async def coroutine(request: Any, context: Any) -> Any:
        with arrival.begin(context, was_queued=False) as call:
            return arrival.answer(await stepping(call, behaviour(request, context)))

    async def async_generator(request: Any, context: Any) -> AsyncIterator[Any]:
        with arrival.begin(context, was_queued=False) as call:
            responses = behaviour(request, context)
            try:
                while True:
                    try:
                        response = await stepping(call, responses.__anext__())
                    except StopAsyncIteration:
                        return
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


def _followed(grpc: Any, handler: Any, details: Any, is_async: bool) -> Any:
    if handler is not None and start_if_monitored():
        with quietly:
            kind = KINDS[2 * bool(handler.request_streaming) + bool(handler.response_streaming)]
            latest.arrival = arrival = Arrival(details, handler, is_async)
            behaviour = _timed(getattr(handler, kind), arrival, handler.response_streaming)
            make = getattr(grpc, f"{kind}_rpc_method_handler")
            return make(behaviour, handler.request_deserializer, arrival.serialize)
    return handler


class _Door:
    """Counts the calls that an asyncio server ends without running their handlers."""

    def __init__(self, limit: int | None) -> None:
        self._limit, self._inside = limit, 0

    def admit(self, arrival: Arrival | None) -> None:
        if arrival and (task := asyncio.current_task()):
            is_full = self._limit is not None and self._inside >= self._limit
            self._inside += 1
            task.add_done_callback(partial(self._leave, arrival, is_full))

    def _leave(self, arrival: Arrival, was_full: bool, task: asyncio.Task[Any]) -> None:
        self._inside -= 1
        if arrival.call is None:
            with quietly:
                arrival.count_unrun(
                    "RESOURCE_EXHAUSTED" if was_full and not task.cancelled() else None
                )


def _server(make_interceptor: Function, original: Function) -> Function:
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if not start_if_monitored() and has_read_config():
            return original(*args, **kwargs)
        interceptor = make_interceptor()
        interceptor.door = _Door(argument(args, kwargs, LIMIT_AT, "maximum_concurrent_rpcs"))
        # In a tuple, which grpc.aio needs before 1.43.
        if len(args) > INTERCEPTORS_AT:
            theirs = args[INTERCEPTORS_AT] or ()
            args = (*args[:INTERCEPTORS_AT], (interceptor, *theirs), *args[INTERCEPTORS_AT + 1 :])
        else:
            kwargs["interceptors"] = (interceptor, *(kwargs.get("interceptors") or ()))
        return original(*args, **kwargs)

    return wrapper


def patch(grpc: Any, patches: Patches) -> None:
    def intercept(_: object, continuation: Function, details: Any) -> Any:
        return _followed(grpc, continuation(details), details, is_async=False)

    async def intercept_async(self: Any, continuation: Function, details: Any) -> Any:
        handler = await continuation(details)
        latest.arrival = None
        handler = _followed(grpc, handler, details, is_async=True)
        self.door.admit(latest.arrival)
        latest.arrival = None
        return handler

    for module, method in ((grpc, intercept), (getattr(grpc, "aio", None), intercept_async)):
        if base := getattr(module, "ServerInterceptor", None):
            kind = type(base)("Interceptor", (base,), {"intercept_service": method})
            patches.wrap(module, "server", partial(_server, kind))
