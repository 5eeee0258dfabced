"""Answers the sampler: where each piece of overdue work is, and what it is waiting behind."""

from __future__ import annotations

import sys
import weakref
from functools import cached_property
from time import monotonic
from typing import Any, NamedTuple

from ge_prof._in_process._fast import beat, request_id, walk_greenlet, walk_threads
from ge_prof._in_process.current import helpers, homes
from ge_prof._in_process.stacks import frames
from ge_prof._in_process.stacks.awaits import Tasks, Wait
from ge_prof._in_process.stacks.frames import Stack, libraries_within, library_at
from ge_prof._in_process.stacks.neighbours import Neighbour, likely_holders

ON_THREAD, WAITING, HELD, MAYBE_HELD, OUTLASTED = range(5)  # as in records.h
LATE = 0.01  # seconds, for an event loop's beat
MOST_NEIGHBOURS = 100
# Code that is in no more than these, and not in one of NOT_JOINS, may be waiting for a pool.
JOINS = frozenset(["concurrent", "multiprocessing", "queue", "threading"])
ASYNC_JOINS = JOINS | {"anyio", "asgiref", "asyncio", "django", "fastapi", "starlette", "tornado"}
NOT_JOINS = ("sleep", "acquire", "_wait_for_data")
LOCKS = ("acquire", "acquire_on_behalf_of", "__enter__")

Thread = tuple[int, int]  # its identity in Python, and its id in the kernel


class Question(NamedTuple):
    request: int  # the handle of whatever work it is
    thread: int  # that was sampled, by its id in the kernel
    first_thread: int
    identity: int  # of the thread that began the work, or what it is inside
    gil_holder: int
    is_open: bool
    is_beat: bool
    is_inside: bool
    is_locked: bool


class Place(NamedTuple):
    stack: Stack
    how: int = ON_THREAD
    thread: Thread | None = None  # that has it, where that is known
    wait: object = None  # equal for as long as it is the same wait
    turn: object = None  # changes once its loop has looked for what it waits for
    beside: tuple[object, ...] = ()  # the waits of subtasks that are awaited together


NOWHERE = Place([])
_undecided: dict[int, tuple[object, object]] = {}  # the wait and the turn of each MAYBE_HELD
_joined: dict[int, Place] = {}  # the last of each that awaited several subtasks


class _Moment:
    def __init__(self, wanted: set[int]) -> None:
        self._walks = walk_threads(wanted)
        self._tasks = Tasks()
        self._pulses = getattr(sys.modules.get("ge_prof._in_process.event_loop"), "pulses", {})
        self._stacks: dict[int, Stack] = {}
        self._texts: dict[int, bytes] = {}
        self._oldest: dict[int, list[tuple[int, Neighbour]]] = {}

    def _pulse_on(self, identity: int) -> Any:
        pulse = self._pulses.get(identity)
        return pulse if pulse and pulse.loop.is_running() else None

    def _walk(self, *identities: int) -> tuple[list[Any], int]:
        """Gives that of the first."""
        if wanted := {x for x in identities if self._walks.get(x, ()) is None}:
            found = walk_threads(wanted)
            self._walks |= {x: found.get(x) or ([], 0) for x in wanted}
        return self._walks.get(identities[0]) or ([], 0)

    def _stack_on(self, identity: int) -> Stack:
        if identity not in self._stacks:
            positions, _ = self._walk(identity)
            self._stacks[identity] = frames.stack_of(positions, bool(self._pulse_on(identity)))
        return self._stacks[identity]

    @cached_property
    def _requests_by_thread(self) -> dict[int, int]:
        found = {home[0]: request for request, home in list(homes.items()) if type(home) is tuple}
        return found | {thread[0]: request for thread, request in list(helpers.items())}

    @cached_property
    def _running_greenlets(self) -> list[int]:
        """Their requests. A greenlet is true while it lives, and has no frame while it runs."""
        runners = ((request, home()) for request, home in list(homes.items()) if callable(home))
        return [request for request, x in runners if getattr(x, "gr_frame", 1) is None and x]

    def _whose(self, identity: int) -> str:
        pulse = self._pulse_on(identity)
        request = self._tasks.running_request(pulse.loop) if pulse else None
        if name := request_id(request or self._requests_by_thread.get(identity, 0)):
            return f"request {name}"
        thread = getattr(sys.modules.get("threading"), "_active", {}).get(identity)
        return f"thread {getattr(thread, '_name', identity)}"

    def _text_on(self, identity: int) -> bytes:
        if identity not in self._texts:
            is_known = identity in self._walks
            stack = self._stack_on(identity)
            self._texts[identity] = frames.text(stack, self._whose(identity)) if is_known else b""
        return self._texts[identity]

    def _of_task(self, request: int, task: Any) -> Place:
        pulse = next((x for x in self._pulses.values() if x.loop is task.get_loop()), None)
        if pulse is None or task.done():
            return NOWHERE
        wait: Wait = self._tasks.wait_of(request, task)
        if wait.is_running:
            return Place(wait.stack + self._stack_on(pulse.thread[0]), ON_THREAD, pulse.thread)
        is_late = monotonic() - pulse.due >= LATE
        if wait.future is None:  # an idle loop is just waking for it
            is_busy = is_late or self._tasks.running_request(pulse.loop)
            if not is_busy and wait.stack and wait.stack[-1][0].co_name == "__sleep0":
                return Place(wait.stack, ON_THREAD, pulse.thread)  # between steps of its own
            is_busy = is_busy or len(getattr(pulse.loop, "_ready", ())) > 1
            return Place(wait.stack, HELD if is_busy else WAITING, pulse.thread)
        how = MAYBE_HELD if is_late and wait.wakes is None else WAITING
        beside = tuple(map(weakref.ref, wait.beside))
        return Place(wait.stack, how, pulse.thread, weakref.ref(wait.future), pulse.beat, beside)

    def _of_greenlet(self, greenlet: Any, thread: Thread) -> Place:
        own, own_id = walk_greenlet(greenlet)
        if not own:
            return NOWHERE if greenlet.dead else Place(self._stack_on(thread[0]), ON_THREAD, thread)
        running, running_id = self._walk(thread[0])
        is_in_hub = not running or running[-1][0].co_filename.endswith("hub.py")
        how, turn = (WAITING, None) if is_in_hub else (MAYBE_HELD, running_id)
        return Place(frames.stack_of(own), how, thread, (own_id, *own), turn)

    def _at_home(self, request: int, began_on: Thread) -> Place:
        home = homes.get(request, began_on)
        if type(home) is tuple:
            return Place(self._stack_on(home[0]), ON_THREAD, home)
        if (runner := home() if callable(home) else None) is None:
            return NOWHERE
        if hasattr(runner, "gr_frame"):
            return self._of_greenlet(runner, began_on)
        return self._of_task(request, runner)

    def _with_helper(self, question: Question, place: Place) -> Place:
        threads = [one for one, request in list(helpers.items()) if request == question.request]
        if not threads or not place.stack or place.stack[-1][0].co_name in NOT_JOINS:
            return place
        within, is_suspended = libraries_within(place.stack), place.how != ON_THREAD
        if not (within <= ASYNC_JOINS if is_suspended else within and within <= JOINS):
            return place
        thread = next((one for one in threads if one[1] == question.thread), threads[0])
        return Place(place.stack + self._stack_on(thread[0]), ON_THREAD, thread)

    def _place(self, question: Question) -> Place:
        if question.is_beat and not self._pulse_on(question.identity):
            beat(question.request, False)  # its loop has stopped, and so will never beat
            return NOWHERE
        if not question.is_open:
            return NOWHERE
        if question.is_inside or question.is_beat:
            return Place(self._stack_on(question.identity))
        if question.request not in homes:  # it began in C, and may be on any thread
            is_at_home = question.thread == question.first_thread
            return Place(self._stack_on(question.identity)) if is_at_home else NOWHERE
        began_on = question.identity, question.first_thread
        return self._with_helper(question, self._at_home(question.request, began_on))

    @cached_property
    def _threads(self) -> list[tuple[int, Neighbour]]:
        ages = {request: age for age, request in enumerate(list(homes))}
        requests = self._requests_by_thread
        oldest = sorted(self._walks, key=lambda x: ages.get(requests.get(x, 0), len(ages)))
        self._walk(*oldest[:MOST_NEIGHBOURS])
        return [
            (one, Neighbour.of(self._whose(one), self._stack_on(one), one in requests))
            for one in oldest[:MOST_NEIGHBOURS]
        ]

    def _requests(self, identity: int) -> list[tuple[int, Neighbour]]:
        """The oldest, as seen from that thread."""
        if identity not in self._oldest:
            oldest = list(homes)[: MOST_NEIGHBOURS // 4]
            stacks = ((x, self._at_home(x, (identity, 0)).stack) for x in oldest)
            self._oldest[identity] = [
                (x, Neighbour.of(f"request {request_id(x)}", stack, True)) for x, stack in stacks
            ]
        return self._oldest[identity]

    def _others(self, question: Question, place: Place) -> bytes:
        own = place.thread[0] if place.thread else question.identity
        if place.how in (HELD, MAYBE_HELD):
            if self._pulse_on(own) or len(self._running_greenlets) != 1:
                return self._text_on(own)
            whose = f"request {request_id(self._running_greenlets[0])}"
            return frames.text(self._stack_on(own), whose)
        last = place.stack[-1] if place.stack else None
        if not last or not (
            question.is_locked
            if place.how == ON_THREAD
            else library_at(last) and any(x[0].co_name in LOCKS for x in place.stack[-3:])
        ):
            return b""
        found = [one for identity, one in self._threads if identity != own]
        if place.how == WAITING:
            found += (one for request, one in self._requests(own) if request != question.request)
        return likely_holders(place.stack, found)

    def answer(self, question: Question) -> tuple[bytes, bytes, bytes, int, int, int]:
        """As `struct ge_prof_private_stacks` has it."""
        place = self._place(question)
        earlier = _decide(question.request, place) if question.is_open else 0
        holder = self._text_on(question.gil_holder) if question.gil_holder else b""
        worker = place.thread[1] if place.thread else 0
        if worker and worker != question.thread:  # so those times are not of this place
            return b"", holder, b"", ON_THREAD, earlier, worker
        holder = b"" if place.how == WAITING else holder
        return (
            frames.text(place.stack),
            holder,
            self._others(question, place),
            place.how,
            earlier,
            0,
        )


def _decide(request: int, place: Place) -> int:
    """A wait that outlasts a stall would have lasted anyway, and so would one that outlasts another
    subtask's."""
    before, joined = _undecided.pop(request, None), _joined.pop(request, None)
    if len(place.beside) > 1:
        _joined[request] = place._replace(stack=[])
    if place.how == MAYBE_HELD:
        _undecided[request] = place.wait, place.turn
    if before is None and joined and place.wait != joined.wait and place.wait in joined.beside:
        return OUTLASTED
    if before is None or before == (place.wait, place.turn):
        return 0
    return WAITING if before[0] == place.wait else HELD


def answer_all(questions: list[Any]) -> list[Any]:
    for request in {*_undecided, *_joined}.difference(homes):
        _undecided.pop(request, None)
        _joined.pop(request, None)
    asked = [Question(*question) for question in questions]
    wanted = {identity for one in asked for identity in (one.identity, one.gil_holder)}
    return list(map(_Moment(wanted).answer, asked))
