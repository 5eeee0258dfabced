"""Checks the hooks on real vLLM, serving SmolLM2-135M on the CPU. Run tools/vllm-env first.

With --cost, it measures tokens a second beside a server that is not hooked instead.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import signal
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import Any

from benchmarks.measure import Result

BIN = Path(__file__).resolve().parents[1] / "build/vllm/bin"
MODEL, ROUTE = "HuggingFaceTB/SmolLM2-135M-Instruct", "POST /v1/completions"
SERVE = f"vllm serve {MODEL} --host 127.0.0.1 --enforce-eager --max-model-len 4096"
SERVE += " --max-num-seqs 2 --max-num-batched-tokens 512 --kv-cache-memory-bytes 256M"
SERVE += " --gpu-memory-utilization 0.1"
SETTINGS = {"VLLM_NO_USAGE_STATS": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "OMP_NUM_THREADS": "1"}
SETTINGS |= {"VLLM_HOST_IP": "127.0.0.1", "GLOO_SOCKET_IFNAME": "lo"}
SETTINGS |= {"VLLM_CPU_OMP_THREADS_BIND": "nobind", "PYTHONDONTWRITEBYTECODE": ""}
ENV = os.environ | SETTINGS | {"PATH": f"{BIN}:{os.environ['PATH']}"}
CONFIG = {
    "profiler": {"switch": "off", "output": "prof"},
    "ge_prof": {"monitor": True, "watch": True},
}
PROMPT, ROUNDS = "Aardvarks", 40


@contextlib.contextmanager
def serving(is_hooked: bool) -> Iterator[int]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = f"{'ge-prof run --config acl.json -- ' * is_hooked}{SERVE} --port {port}".split()
    with open(f"{port}.log", "w") as log:
        server = subprocess.Popen(command, env=ENV, stdout=log, stderr=log, start_new_session=True)
    try:
        while server.poll() is None:
            with contextlib.suppress(OSError):
                ask(port, 1)
                break
            time.sleep(1)
        else:
            sys.exit(f"vLLM did not start:\n{Path(log.name).read_text()}")
        yield port
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()


def ask(
    port: int,
    tokens: int,
    name: str = "",
    prompt: object = PROMPT,
    flowing: threading.Event | None = None,
    leaves: bool = False,
) -> None:
    body = {
        "model": MODEL,
        "prompt": prompt,
        "max_tokens": tokens,
        "stream": True,
        "ignore_eos": True,
    }
    headers = {"Content-Type": "application/json"} | ({"X-Request-ID": name} if name else {})
    with contextlib.closing(HTTPConnection("127.0.0.1", port, timeout=600)) as connection:
        connection.request("POST", "/v1/completions", json.dumps(body), headers)
        response = connection.getresponse()
        response.readline()
        if flowing:
            flowing.set()
        with contextlib.suppress(HTTPException):
            response.read(0 if leaves else None)


def ge_prof(*words: str) -> str:
    return subprocess.run([BIN / "ge-prof", *words], capture_output=True, text=True).stdout


def kept(name: str) -> Any:
    print(ge_prof("slow", "prof", "--id", name))
    return json.loads(ge_prof("slow", "prof", "--id", name, "--json"))["requests"][0]


def incidents(port: int, pool: ThreadPoolExecutor) -> Iterator[tuple[str, bool]]:
    def under_way(tokens: int, name: str) -> Any:
        future = pool.submit(ask, port, tokens, name, flowing=(flowing := threading.Event()))
        flowing.wait()
        return future

    for _ in range(8):
        ask(port, 8)
    ask(port, 500, "left", leaves=True)
    ahead = [under_way(120, f"ahead-{number}") for number in range(2)]
    ask(port, 8, "queued")
    for one in ahead:
        one.result()
    yield "a request that waited in the queue", kept("queued")["cause"] == "queue"

    victim = under_way(60, "victim")
    ask(port, 1, "long", [1000 + number for number in range(1500)])
    victim.result()
    request = kept("victim")
    yield (
        "a stream held up by another's prefill",
        request["parts"][0]["name"] == "another's prefill",
    )
    yield "its count of tokens", request["output_tokens"] == 60
    engine = next(part["step"]["pid"] for part in request["parts"] if part.get("step"))
    request = kept("long")
    yield (
        "the long prefill itself",
        (request["cause"], request["prompt_tokens"]) == ("prefill", 1500),
    )

    answers = ge_prof("capture", "--config", "acl.json", "--seconds", "1")
    yield "a capture in the server, the engine and the worker", answers.count("PROF_") == 3

    doomed = under_way(2000, "doomed")
    os.kill(engine, signal.SIGKILL)
    doomed.result()
    yield "a killed engine", kept("doomed")["error"] == "EngineDeadError"


def outcomes() -> Iterator[tuple[str, bool]]:
    print(ge_prof("report", "prof"), ge_prof("slow", "prof"), sep="\n")
    report = json.loads(ge_prof("report", "prof", "--json"))
    loads = [(x["model"], x["result"], bool(x["host_bytes"])) for x in report["loads"]]
    yield "one load, with its memory", loads == [(MODEL, "ok", True)]
    yield "the warm-up", "warming up" in str(report["start_ups"])
    served = {x["name"]: x for x in report["served"]}
    yield "steps", served[MODEL]["count"] > 200
    yield "one failure, which is not the client that left", served[ROUTE]["failed"] == 1
    stored = b"".join(path.read_bytes() for path in Path("prof").rglob("*") if path.is_file())
    yield "no prompt stored", PROMPT.encode() not in stored
    yield "no warning", "ge_prof:" not in "".join(map(Path.read_text, Path().glob("*.log")))


def check() -> bool:
    with ThreadPoolExecutor(4) as pool, serving(is_hooked=True) as port:
        found = [*incidents(port, pool), *outcomes()]
    print(*(f"{'ok    ' if is_so else 'FAILED'} {what}" for what, is_so in found), sep="\n")
    return all(is_so for _, is_so in found)


def measure() -> bool:
    """The servers take turns. Each round's ratio is of two streams of 32 tokens, side by side."""

    def seconds(port: int) -> float:
        began = time.perf_counter()
        list(pool.map(partial(ask, port), [32, 32]))
        return time.perf_counter() - began

    with ThreadPoolExecutor(2) as pool, serving(True) as hooked, serving(False) as plain:
        turns = ([hooked, plain][:: 1 if number % 2 else -1] for number in range(ROUNDS))
        rounds = [{port: seconds(port) for port in turn} for turn in turns][2:]
    ratios = [one[hooked] / one[plain] for one in rounds]
    usual = statistics.median(one[plain] for one in rounds) / 64 * 1e9
    result = Result(
        "Time for a token", usual * statistics.median(ratios), "ms", 1.01, "unhooked", usual
    )
    print(result.row(), f"The quartiles of the ratio: {statistics.quantiles(ratios)}", sep="\n")
    return not result.missed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cost", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        Path("acl.json").write_text(json.dumps(CONFIG))
        return int(not (measure() if options.cost else check()))


if __name__ == "__main__":
    raise SystemExit(main())
