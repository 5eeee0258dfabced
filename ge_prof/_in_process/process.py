"""What ties ge_prof to its process: a deferred start, forks, a change of user, and the exit.

Nothing here takes a lock: the library's calls may race, and a fork may come at any moment.
"""

from __future__ import annotations

import atexit
import gc
import os
import sys

from ge_prof._in_process._fast import is_monitoring, on_collection, take_stacks_with
from ge_prof._in_process.late_imports import importing, late
from ge_prof._in_process.native import ffi, flush_log, lib, path_to_c, warn_once
from ge_prof._in_process.status import status

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from ge_prof._in_process.patching import Function, Patches


class _State:
    def __init__(self) -> None:
        self.armed_config: str | None = None  # until Python has seen the start
        self.judged_config: str | None = None
        self.is_on = self.closes_with_worker = False
        self.patches: Patches | None = None


_state = _State()


def arm(config: str | None) -> None:
    """Has `init` run at the process's first use of a model or a device."""
    _state.armed_config, _state.judged_config = config, None
    lib.ge_prof_private_arm(path_to_c(config))
    if config:
        _follow_user()


def armed_config() -> str | None:
    return _state.armed_config if lib.ge_prof_private_is_armed() else None


def _start(call: Callable[..., None], *arguments: object) -> None:
    call(*arguments)
    flush_log()
    if not lib.ge_prof_private_is_armed():
        begin()


def start_if_armed(on_device: bool = True) -> None:
    if _state.armed_config is not None:
        _start(lib.ge_prof_private_start_if_armed, on_device)


def start_for_request() -> None:
    if _state.armed_config is not None:
        _start(lib.ge_prof_private_start_for_request)


def start_if_monitored() -> bool:
    """For a server, which needs no model to have requests. Returns whether the monitor is on."""
    if (config := _state.armed_config) and (config != _state.judged_config or is_monitoring()):
        with importing:
            from ge_prof._in_process.describe import describe_config

        if is_monitoring() or describe_config(config)["monitor"]:
            start_for_request()
        _state.judged_config = config
    return is_monitoring()


def has_read_config() -> bool:
    """So that it is known whether the monitor will be on."""
    return _state.judged_config is not None or lib.ge_prof_private_is_initialised()


class start_afterwards:
    """Holds the deferred start back until the end of a block."""

    def __enter__(self) -> None:
        lib.ge_prof_private_hold_start(1)

    def __exit__(self, *exception: object) -> None:
        lib.ge_prof_private_hold_start(-1)
        start_if_armed()


def begin() -> None:
    """After `init` or `start`. While everything is off, the process is left as it is."""
    _state.armed_config = None
    _state.is_on = _state.is_on or status().journal is not None
    if not _state.is_on:
        return
    _close_when_a_worker_ends()
    _note_pool_worker()
    _follow_user()
    if is_monitoring() and on_collection not in gc.callbacks:
        with importing:
            from ge_prof._in_process import import_hooks

        gc.callbacks.append(on_collection)
        import_hooks.install(import_hooks.POOLS)  # so that a pool's work belongs to its request
        take_stacks_with(late("ge_prof._in_process.stacks.answers").answer_all)


def end(may_wait: bool = True, exits: bool = False) -> None:
    _state.armed_config, _state.is_on = None, False
    if may_wait:
        lib.ge_prof_deinit()
    else:
        lib.ge_prof_private_deinit_soon(exits)
    if on_collection in gc.callbacks:
        gc.callbacks[:] = [callback for callback in gc.callbacks if callback is not on_collection]
        lib.ge_prof_private_set_python(ffi.NULL)
        sys.modules["ge_prof._in_process.import_hooks"].uninstall_if_only_pools()
    if _state.patches:
        _state.patches.undo()
    flush_log()


def end_without_waiting() -> None:
    """A stalled disk holds it up for two seconds, or with a capture to close, for ten."""
    end(may_wait=False)


def end_for_exit() -> None:
    """The same, and work that is still in flight has failed."""
    end(may_wait=False, exits=True)


def _follow_user() -> None:
    """A server that gives up root could no longer write in the folders that we made as root."""
    if os.geteuid():
        return
    with importing:
        from ge_prof._in_process.patching import Patches

    def handing_over(place: int) -> Callable[[Function], Function]:
        def wrapper_of(original: Function) -> Function:
            def wrapper(*ids: int) -> None:
                if not os.geteuid() and len(ids) > place and isinstance(ids[place], int):
                    _hand_over(ids[place])
                original(*ids)

            return wrapper

        return wrapper_of

    _state.patches = patches = _state.patches or Patches()
    for name, place in {"setuid": 0, "seteuid": 0, "setreuid": 1, "setresuid": 1}.items():
        patches.wrap(os, name, handing_over(place))


def _hand_over(user: int) -> None:
    try:
        with importing:
            from ge_prof._in_process import ownership

        if user > 0 and not ownership.is_about_to_exec():
            ownership.hand_over(user, armed_config())
    except Exception as error:
        warn_once(f"cannot give its files to user {user}, who may be unable to record: {error}")


def _close_when_a_worker_ends() -> None:
    """multiprocessing ends a forked worker with os._exit, which skips atexit."""
    util = sys.modules.get("multiprocessing.util")
    # Another thread may be halfway through importing it.
    if _state.closes_with_worker or not hasattr(util, "Finalize") or util is None:
        return
    _state.closes_with_worker = True

    def finalize() -> None:
        util.Finalize(None, _end_in_worker, exitpriority=-1000)

    def in_worker(_: object) -> None:
        finalize()  # each worker starts by clearing the finalizers
        lib.ge_prof_private_note_helper()
        _note_pool_worker()

    finalize()
    util.register_after_fork(_state, in_worker)


def _note_pool_worker() -> None:
    current_process = getattr(sys.modules.get("multiprocessing"), "current_process", None)
    if current_process and "PoolWorker" in current_process().name:
        lib.ge_prof_private_note_pool_worker()


def _end_in_worker() -> None:
    if sys.modules["multiprocessing"].parent_process() is not None:
        end_for_exit()


def _forked() -> None:
    if _state.armed_config or _state.is_on:
        _close_when_a_worker_ends()


def _hold_stacks(holds: bool) -> None:
    """A child would inherit any lock of Python's that the thread which takes stacks had."""
    if is_monitoring():
        lib.ge_prof_private_hold_stacks(holds)


os.register_at_fork(
    before=lambda: _hold_stacks(True),
    after_in_parent=lambda: _hold_stacks(False),
    after_in_child=_forked,
)
# Registered at import, so that it runs after the program's own handlers, which may unload models.
atexit.register(end_for_exit)
