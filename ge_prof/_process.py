"""What ties ge_prof to its process: a deferred start, the watcher, forks and the exit."""

from __future__ import annotations

import _thread
import atexit
import os
import sys
import time

from ge_prof._native import check, flush_log, lib, path_to_c, warn

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ge_prof._watcher import Watcher


class _State:
    def __init__(self) -> None:
        self.lock = _thread.RLock()  # for the deferred start
        self.armed_config: str | None = None
        self.watcher: Watcher | None = None
        self.closes_with_worker = self.warned = False
        self.follows_forks = False


_state = _State()


def arm(config: str | None) -> None:
    """Has `init` run at the process's first use of a model or a device."""
    _state.armed_config = config


def armed_config() -> str | None:
    return _state.armed_config


def start_if_armed(on_device: bool = True) -> None:
    """A start that fails, as on a config that is being edited, is tried again at the next call."""
    if _state.armed_config is None:
        return
    with _state.lock:
        try:
            if _state.armed_config is not None and not lib.ge_prof_private_is_initialised():
                lib.ge_prof_private_hold_cann_back(not on_device)
                began_ns = time.time_ns()
                check(lib.ge_prof_private_init_for_hook(path_to_c(_state.armed_config)))
                begin(began_ns)
            _state.armed_config = None
        except Exception as error:
            if not _state.warned:
                _state.warned = True
                warn(f"profiling is off, or incomplete: {error}")


class start_afterwards:
    """Holds the deferred start back until the end of a block."""

    def __enter__(self) -> None:
        self._config, _state.armed_config = _state.armed_config, None

    def __exit__(self, *exception: object) -> None:
        _state.armed_config = self._config
        start_if_armed()


def _stop_watching() -> None:
    watcher, _state.watcher = _state.watcher, None
    if watcher:
        watcher.close()


def begin(began_ns: int) -> None:
    """After a first `init`, which began at that time."""
    from ge_prof._describe import describe_session

    _state.armed_config = None
    close_when_a_worker_ends()
    _stop_watching()  # a forked child's init takes the place of its parent's
    session = describe_session()
    if session["watch"]:
        from ge_prof._watcher import Watcher

        if not _state.follows_forks:  # only now: threading's own handler must have run before it
            _state.follows_forks = True
            os.register_at_fork(after_in_child=_watch_in_child)
        _state.watcher = Watcher(session["path"], bool(session["on"]), began_ns)


def end() -> None:
    _state.armed_config = None
    _stop_watching()
    lib.ge_prof_deinit()
    flush_log()


def close_when_a_worker_ends() -> None:
    """multiprocessing ends a forked worker with os._exit, which skips atexit."""
    util = sys.modules.get("multiprocessing.util")
    if util is None or _state.closes_with_worker:
        return
    _state.closes_with_worker = True

    def finalize(_: object = None) -> None:
        util.Finalize(None, _end_in_worker, exitpriority=-1000)

    finalize()
    util.register_after_fork(_state, finalize)  # each worker starts by clearing the finalizers


def _end_in_worker() -> None:
    if sys.modules["multiprocessing"].parent_process() is not None:
        end()


def _in_forked_child() -> None:
    _state.lock = _thread.RLock()
    close_when_a_worker_ends()


def _watch_in_child() -> None:
    if _state.watcher:
        _state.watcher = _state.watcher.for_child()


# A fork waits for a deferred start, so that no child inherits half of one.
os.register_at_fork(
    before=lambda: _state.lock.acquire(),
    after_in_parent=lambda: _state.lock.release(),
    after_in_child=_in_forked_child,
)
# Registered at import, so that it runs after the program's own handlers, which may unload models.
atexit.register(end)
