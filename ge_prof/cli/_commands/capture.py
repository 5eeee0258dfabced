"""`ge-prof capture`."""

from __future__ import annotations

import argparse
import contextlib
import os
import secrets
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from ge_prof._in_process.describe import describe_config, first_error
from ge_prof._in_process.errors import ConfigError, Error
from ge_prof._in_process.locks import lock
from ge_prof.cli._orders.order import FILE_NAME, Order
from ge_prof.cli._orders.workers import Worker, Workers
from ge_prof.cli._views.plain import printable
from ge_prof.cli._views.progress import progress

ANSWER_SECONDS = 3  # the time that a worker has to notice, on top of the capture's own
CLOSE_SECONDS = 10  # and to close its capture
POLL_SECONDS = 0.1
TASK_LOGS = ("stars_soc", "hwts", "nano_stars_profile", "ts_track")


@contextlib.contextmanager
def _posted(folder: Path, order: Order) -> Iterator[None]:
    """Workers ignore an order that is half-written, and one that a killed command left behind."""
    path = folder / FILE_NAME
    fd = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW | os.O_NONBLOCK, 0o640)
    with open(fd, "wb", buffering=0) as file:
        if not lock(fd):
            raise Error(f"another `ge-prof capture` is running on {folder}; wait for it")
        owner = folder.stat()
        with contextlib.suppress(OSError):  # so that workers can read what root has written
            os.fchmod(fd, 0o640)
            os.fchown(fd, owner.st_uid if os.geteuid() == 0 else -1, owner.st_gid)
        file.truncate()
        file.write(order.encode())
        try:
            yield
        finally:
            path.unlink(missing_ok=True)


def _wait(workers: Workers, order: Order) -> list[Worker]:
    began = time.monotonic()
    with progress(f"Capturing for {order.seconds:g} s", order.seconds, always=True) as advance_to:
        while True:
            known, elapsed = workers.poll(order.id), time.monotonic() - began
            advance_to(elapsed)
            limit = {
                False: ANSWER_SECONDS,
                True: ANSWER_SECONDS + order.seconds + CLOSE_SECONDS,
            }
            if not any(
                w.alive and not w.finished and elapsed < limit[bool(w.answer)] for w in known
            ):
                return known
            time.sleep(POLL_SECONDS)


def _lacks_tasks(folder: Path) -> bool:
    """CANN starts a capture without a word even where it could not have the device's channels."""
    logs = (path for name in TASK_LOGS for path in folder.glob(f"device_*/data/{name}.*.slice_*"))
    return any(folder.glob("device_*")) and not any(
        path.suffix != ".done" and path.stat().st_size for path in logs
    )


def _outcome(worker: Worker) -> str:
    if worker.answer is None:
        cause = 'it is stuck, or its config lacks "watch"' if worker.alive else "it exited"
        return f"did not answer: {cause}"
    reason, folder = worker.answer.get("reason"), worker.answer.get("folder")
    if not worker.answer.get("recorded"):
        return f"recorded nothing: {reason}"
    if not worker.finished:
        reason = (
            "it has not closed the capture yet" if worker.alive else "it exited during the capture"
        )
    elif folder and not reason and _lacks_tasks(Path(folder)):
        reason = "no device tasks: it ran none, or another process had the device's channels"
    return (folder or "recorded") + (f" ({reason})" if reason else "")


def run(options: argparse.Namespace) -> int:
    config = describe_config(options.config)
    if error := first_error(options.config, config):
        raise ConfigError(error)
    folder = Path(config["journal"] or config["output"])
    deadline_ns = time.time_ns() + round((options.seconds + ANSWER_SECONDS) * 1e9)
    order = Order(secrets.token_hex(8), options.seconds, deadline_ns)
    workers = Workers(folder)
    if not workers.poll(order.id):
        remedy = 'set "watch": true under "ge_prof", and restart the server'
        if config["watch"]:
            remedy = "a worker appears at its first load, and a relative path starts at this folder"
        raise Error(f"nobody answered: no live worker has a journal in {folder}; {remedy}")
    try:
        with _posted(folder, order):
            known = _wait(workers, order)
    except KeyboardInterrupt:
        print("ge-prof: the workers will stop by themselves, on time", file=sys.stderr)
        raise
    many_hosts = len({worker.host for worker in known}) > 1
    print(f"{sum(bool(worker.answer) for worker in known)} of {len(known)} workers answered.")
    for worker in known:
        place = f" on {worker.host}" if many_hosts else ""
        print(printable(f"  pid {worker.pid}{place}: {_outcome(worker)}"))
    return 0 if any(worker.answer and worker.answer.get("recorded") for worker in known) else 1
