"""The `watch` option: a thread that follows the config's switch and `ge-prof capture`.

It polls. inotify sees neither a Kubernetes symlink swap on the file nor a change made over NFS.
"""

from __future__ import annotations

import os
import signal
import sys
import threading
import time
from dataclasses import dataclass

from ge_prof._describe import describe_session
from ge_prof._errors import Error
from ge_prof._native import check, journal, lib, warn
from ge_prof._request import read_request
from ge_prof._snapshots import Status
from ge_prof._status import status

POLL_SECONDS = 0.2
CLOCK_SLACK_NS = 20_000_000  # a file's times come from a coarser clock than ours
ANOTHERS = "another party, such as acl.init or msprof, owns the capture, which goes on"

Signature = tuple[int, ...]


def _signature(path: str) -> Signature:
    """Of the file that the path leads to now, whatever has been renamed or relinked."""
    try:
        found = os.stat(path)
    except OSError:
        return ()
    return found.st_dev, found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns


def _is_idle_helper() -> bool:
    """A process forked by multiprocessing is no worker until it calls ge_prof or a model."""
    multiprocessing = sys.modules.get("multiprocessing")
    is_helper = multiprocessing is not None and multiprocessing.parent_process() is not None
    return is_helper and not lib.ge_prof_private_is_initialised()


@dataclass
class _Timed:
    request: str
    ends: float  # on time.monotonic
    owns_capture: bool
    recorded: bool = False


class Watcher:
    def __init__(self, path: str | None, switch: bool, read_at_ns: int) -> None:
        """`switch` is what the file said when init read it, no earlier than `read_at_ns`."""
        self._path = path
        self._switch = switch
        self._seen = _signature(path) if path else ()
        changed_since = self._seen and self._seen[-1] > read_at_ns - CLOCK_SLACK_NS
        self._applied: Signature | None = None if changed_since else self._seen
        self._complained = False
        self._timed: _Timed | None = None
        self._last_request: str | None = None
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="ge_prof_watcher", daemon=True)
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        try:
            self._thread.start()
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def for_child(self) -> Watcher:
        """A fork leaves the thread behind. The child answers any open request for itself."""
        if self._timed and self._timed.owns_capture and not self._switch:
            lib.ge_prof_stop()
        unchanged = self._path is not None and self._applied == _signature(self._path)
        return Watcher(self._path, self._switch, time.time_ns() if unchanged else 0)

    def close(self) -> None:
        self._closing.set()
        if self._thread is not threading.current_thread():
            self._thread.join()

    def _run(self) -> None:
        while True:
            left = self._timed.ends - time.monotonic() if self._timed else POLL_SECONDS
            closing = self._closing.wait(min(left, POLL_SECONDS))
            try:
                if self._timed and (closing or time.monotonic() >= self._timed.ends):
                    self._finish(self._timed)
                if not closing and not _is_idle_helper():
                    self._follow_config()
                    self._follow_requests()
            except Exception as error:  # a handler of the server's logger may raise anything
                self._complain(f"watching the config failed: {error!r}")
            if closing:
                return

    def _complain(self, message: str) -> None:
        if not self._complained:
            self._complained = True
            warn(message)

    def _start(self) -> None:
        try:
            check(lib.ge_prof_private_start_from_outside())
        except Error as error:
            warn(str(error))

    def _follow_config(self) -> None:
        """A file is read only once it has stood still for one poll."""
        if self._path is None:
            return
        before, self._seen = self._seen, _signature(self._path)
        if self._seen != before or self._seen == self._applied:
            return
        self._applied = self._seen
        try:
            check(lib.ge_prof_private_reread_config())
        except Error as error:
            self._complain(f"{error}. Profiling stays as it was")
            return
        self._complained = False
        was_on, self._switch = self._switch, bool(describe_session()["on"])
        if self._switch and not was_on:
            self._start()
        elif was_on and not self._switch and self._timed:
            self._timed.owns_capture = True
        elif was_on and not self._switch:
            lib.ge_prof_stop()

    def _follow_requests(self) -> None:
        now = status()
        if self._timed:
            self._timed.recorded |= now.recording
        request = read_request(os.path.dirname(now.journal)) if now.journal else None
        if request is None or request.id == self._last_request:
            return
        self._last_request = request.id
        seconds = min(request.seconds, (request.deadline_ns - time.time_ns()) / 1e9)
        if seconds <= 0:
            return
        if self._timed:
            self._finish(self._timed)
        idle = status().owner is None
        if idle:
            self._start()
        self._timed = _Timed(request.id, time.monotonic() + seconds, idle)
        self._answer(self._timed, status(), finished=False)

    def _finish(self, timed: _Timed) -> None:
        self._timed = None
        last = status()
        if timed.owns_capture and not self._switch:
            lib.ge_prof_stop()
        self._answer(timed, last, finished=True)

    def _answer(self, timed: _Timed, now: Status, finished: bool) -> None:
        timed.recorded |= now.recording
        reason = None if now.recording else now.reason
        if now.owner == "other" and now.recording:
            reason = ANOTHERS
        elif now.recording and not timed.owns_capture:
            reason = "it was recording already, and goes on"
        journal(
            "answer",
            time.time_ns(),
            request=timed.request,
            finished=finished,
            recorded=timed.recorded,
            folder=now.output if timed.recorded else None,
            reason=reason,
        )
