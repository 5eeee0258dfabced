"""Sends the example server a few seconds of requests, two of them awkward, and asks why."""

from __future__ import annotations

import os
import runpy
import sys
import tempfile
import time
from pathlib import Path

from ge_prof.cli import main as ge_prof
from live_server import EXAMPLES, Server, serve

SECONDS, WORKERS = 3, 2
ROW = bytes(4 * 256)


def send_traffic(server: Server, seconds: float) -> None:
    until = time.monotonic() + seconds
    while time.monotonic() < until:
        server.request("/infer/classifier", ROW)
        server.request("/infer/detector", 4 * ROW)
        server.request("/words", b"a plain sentence")


def main() -> int:
    folder = Path(tempfile.mkdtemp(prefix="ge_prof_demo_"))
    runpy.run_path(str(EXAMPLES / "toy_models.py"))["write_models"](folder / "models")
    print(f"Serving two ONNX models on the CPU for {SECONDS} s, under `ge-prof run`.", flush=True)
    config, env = str(EXAMPLES / "watch.json"), {**os.environ, "ON_CPU": "1"}
    with serve(folder, f"--workers={WORKERS}", config=config, env=env) as server:
        server.wait_for_workers(WORKERS)
        send_traffic(server, SECONDS / 2)
        server.request("/infer/detector", 4096 * ROW)
        server.request("/words", b"internationalisations01!")
        send_traffic(server, SECONDS / 2)
        server.stop()
    for command in (["report", f"{folder}/prof"], ["slow", f"{folder}/prof", "--top", "2"]):
        print("\n$ ge-prof", *command, flush=True)
        if status := ge_prof(command):
            return status
    return 0


if __name__ == "__main__":
    sys.exit(main())
