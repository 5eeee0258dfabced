"""Hooks for vLLM's API server: each request's phases and counts of tokens, and its failure.

A failure is an error event in a stream, the finish reason `error`, or the engine's death. A
request with several prompts or choices has the phases of the first to get a token, and their
tokens added up.
"""

from __future__ import annotations

import time
from typing import Any

from ge_prof._in_process._fast import id_hash, is_monitoring, request_note
from ge_prof._in_process.current import current
from ge_prof._in_process.generation import FORM, MOST_ALIASES, NOT_YET, Note
from ge_prof._in_process.patching import Function, Patches, argument
from ge_prof.hooks._servers import asgi
from ge_prof.hooks._servers.exchange import exchange_of
from ge_prof.hooks._servers.vllm_engine import guard

SCHEDULED, PREEMPTED = 2, 3  # of its events
NOTE_EVERY = 32  # tokens, for a request that is cut short
MOST_LAG = 60  # seconds by which an output may be late; past that, it is from another host's clock
MOST_PREEMPTIONS, MOST_LATEST, MOST_OPEN = 0xFFFF, 1024, 65536


class _Generation:
    """Of one request, which may be several of the engine's. Moments are `time.monotonic`'s."""

    def __init__(self, request: int, has_events: bool) -> None:
        self.request, self.has_events = request, has_events
        self.added_ns, self.added = (
            time.clock_gettime_ns(time.CLOCK_MONOTONIC_RAW),
            time.monotonic(),
        )
        self.scheduled = self.first = self.last = self.finished = self.pause_at = self.pause = 0.0
        self.prompt_tokens = self.output_tokens = self.preemptions = self.unfinished = 0
        self.was_preempted_in_pause, self.aliases = False, b""

    def add(self, request: Any) -> None:
        if not self.unfinished:  # it was not waiting for a token meanwhile
            self.finished, self.last = 0, 0
        self.unfinished += 1
        self.prompt_tokens += len(request.prompt_token_ids or ())
        self.aliases = (self.aliases + id_hash(request.request_id).to_bytes(4, "little"))[
            : 4 * MOST_ALIASES
        ]
        self.store()

    def go_on(self, events: Any, at: float, lag: float) -> None:
        """For a token that is the first, that has events, or that ends the longest pause yet."""
        before = self.preemptions
        for event in events or ():
            self.preemptions += event.type == PREEMPTED
            if event.type == SCHEDULED and not self.first:
                self.scheduled = self.scheduled or event.timestamp + lag
        if self.last and at - self.last > self.pause:
            self.pause_at, self.pause = self.last, at - self.last
            self.was_preempted_in_pause = self.preemptions > before
        self.first = self.first or at
        self.store()

    def finish(self, at: float, failure: str | None) -> None:
        self.unfinished -= 1
        if self.last and at - self.last > self.pause:
            self.go_on(None, at, 0)
        if not self.unfinished:
            self.finished = at
        self.store()
        if failure and (exchange := exchange_of(self.request)):
            exchange.fail(failure)

    def store(self) -> None:
        moments = self.scheduled, self.first, self.finished, self.pause_at
        scheduled, first, finished, pause_at = (
            max(x - self.added, 0) if x else NOT_YET for x in moments
        )
        note = Note(
            self.added_ns,
            scheduled,
            first,
            finished,
            pause_at,
            self.pause,
            self.prompt_tokens,
            self.output_tokens,
            min(self.preemptions, MOST_PREEMPTIONS),
            self.was_preempted_in_pause,
            self.has_events,
            self.aliases,
        )
        request_note(self.request, FORM.pack(*note))


_generations: dict[str, _Generation] = {}  # by the engine's ids
_latest: dict[int, _Generation] = {}  # by their requests, the oldest first


def _add(original: Function) -> Function:
    def wrapper(self: Any, *args: Any, **kwargs: Any) -> Any:
        result = original(self, *args, **kwargs)
        if (handle := current.get()) and is_monitoring():
            with guard:
                request = argument(args, kwargs, 0, "request")
                if request.request_id not in _generations:  # or its input is streamed
                    one = _latest.pop(handle, None) or _Generation(handle, bool(self.log_stats))
                    _latest[handle] = _generations[request.request_id] = one
                    one.add(request)
                for table, most in ((_latest, MOST_LATEST), (_generations, MOST_OPEN)):
                    if len(table) > most:
                        del table[next(iter(table))]  # type: ignore[arg-type]
        return result

    return wrapper


def _take(outputs: Any, engine_time: float | None, unfinished: Any) -> None:
    """A stop string ends a request here, before the engine knows."""
    now = time.monotonic()
    lag = now - engine_time if engine_time and not 0 <= now - engine_time < MOST_LAG else 0
    at, find = engine_time + lag if engine_time else now, _generations.get
    for output in outputs:
        if (one := find(output.request_id)) is None:
            continue
        one.output_tokens += len(output.new_token_ids)
        if output.events or at - one.last > one.pause or not one.output_tokens % NOTE_EVERY:
            one.go_on(output.events, at, lag)
        one.last = at
        if output.request_id not in unfinished:
            failure = "an error in the engine" if str(output.finish_reason) == "error" else None
            _generations.pop(output.request_id).finish(at, failure)


def _process(original: Function) -> Function:
    def wrapper(self: Any, *args: Any, **kwargs: Any) -> Any:
        result = original(self, *args, **kwargs)
        if _generations:
            with guard:
                outputs = argument(args, kwargs, 0, "engine_core_outputs")
                _take(
                    outputs, argument(args, kwargs, 1, "engine_core_timestamp"), self.request_states
                )
        return result

    return wrapper


def _end(ids: Any, failure: str | None) -> None:
    for one in filter(None, (_generations.pop(x, None) for x in list(ids))):
        one.finish(time.monotonic(), failure)


def _abort(original: Function) -> Function:
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        aborted = original(*args, **kwargs)
        with guard:
            _end(aborted, None)
        return aborted

    return wrapper


def _propagate(original: Function) -> Function:
    def wrapper(self: Any, *args: Any, **kwargs: Any) -> Any:
        with guard:
            _end(self.request_states, type(argument(args, kwargs, 0, "e")).__name__)
        return original(self, *args, **kwargs)

    return wrapper


HOOKS = {
    "add_request": _add,
    "process_outputs": _process,
    "abort_requests": _abort,
    "propagate_error": _propagate,
}


def patch(module: Any, patches: Patches) -> None:
    asgi.error_marks = (b'data: {"error"', b"event: error")
    with guard:
        for name in HOOKS:  # all or none, since what the first begins, the others end
            getattr(module.OutputProcessor, name)
        for name, hook in HOOKS.items():
            patches.wrap(module.OutputProcessor, name, hook)
