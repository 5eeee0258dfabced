"""Runs a server on loopback, for tests and benchmarks."""

from __future__ import annotations

import contextlib
import http.client
import json
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"
TIMEOUT_SECONDS = 60


@dataclass
class Server:
    process: subprocess.Popen[bytes]
    port: int
    log: Path

    def connect(self) -> http.client.HTTPConnection:
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=TIMEOUT_SECONDS)

    def request(self, path: str, body: bytes | None = None) -> bytes:
        with contextlib.closing(self.connect()) as connection:
            return exchange(connection, path, body)

    def health(self) -> Any:
        return json.loads(self.request("/health"))

    def wait_for_workers(self, count: int) -> None:
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while self.log.read_text().count("Application startup complete") < count:
            if time.monotonic() > deadline or self.process.poll() is not None:
                raise RuntimeError(f"the server did not start:\n{self.log.read_text()}")
            time.sleep(0.05)

    def stop(self) -> int:
        self.process.terminate()
        return self.process.wait(TIMEOUT_SECONDS)


def exchange(connection: http.client.HTTPConnection, path: str, body: bytes | None) -> bytes:
    connection.request("GET" if body is None else "POST", path, body)
    response = connection.getresponse()
    content = response.read()
    if response.status != 200:
        raise RuntimeError(f"{path}: {response.status} {content!r}")
    return content


def serve(
    folder: Path,
    *flags: str,
    config: str | None = None,
    app: str = "server:app",
    env: Mapping[str, str] = os.environ,
) -> contextlib.AbstractContextManager[Server]:
    """gunicorn with uvicorn workers; with `config`, under `ge-prof run`."""
    launcher = [sys.executable, "-m", "ge_prof", "run", "--config", config, "--"] if config else []
    command = [*launcher, sys.executable, "-m", "gunicorn", app, "--bind=fd://{fd}", *flags]
    command += [f"--pythonpath={EXAMPLES}", "--worker-class=uvicorn_worker.UvicornWorker"]
    return start(folder, command, env)


@contextlib.contextmanager
def start(folder: Path, words: Sequence[object], env: Mapping[str, str]) -> Iterator[Server]:
    """Any command, in which `{fd}` stands for its listening socket."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port, fd = listener.getsockname()[1], listener.fileno()
        log = folder / f"server-{port}.log"
        command = [str(word).replace("{fd}", str(fd)) for word in words]
        with log.open("wb") as output:
            process = subprocess.Popen(
                command,
                cwd=folder,
                env={**env, "HOME": str(folder)},
                pass_fds=[fd],
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
    try:
        yield Server(process, port, log)
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
