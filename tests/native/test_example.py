"""The C++ example, unchanged, under `ge-prof run` on each release."""

import json
import os
import re
import signal
import sys

import pytest

from helpers import EXAMPLES, captures, loads, report, wait_until
from isolation import environment
from monitored import metrics, served, slow
from native_example import started

RUN = [sys.executable, "-m", "ge_prof", "run", "--config", "acl.json", "--"]


@pytest.fixture
def example(acl, tmp_path):
    program = acl.link(EXAMPLES / "native_server.cpp", tmp_path / "server", "-std=c++17")
    with started(tmp_path, [*RUN, program], environment(acl.env)) as running:
        yield running


@pytest.mark.parametrize("acl", ["7.0", "8.1", "8.5", "9.0", "9.1"], indirect=True)
def test_workers_threads_failures_a_swap_a_capture_a_hang_and_a_kill(example, cli, tmp_path):
    example.traffic(40)
    assert example.infer("det", b"fail" * 4) == b"aclmdlExecute gave 507011"
    example.swap()
    example.traffic(40)
    command = cli("capture", "--config", "acl.json", "--seconds", 0.2)
    heading, *lines = command.stdout.splitlines()
    assert (command.returncode, heading) == (0, "2 of 2 workers answered.")
    assert sorted(x.split(": ")[1] for x in lines) == list(map(str, captures(tmp_path / "prof")))
    with example.send("det", b"hang" * 4):
        (hung,) = wait_until(lambda: [x for x in slow(tmp_path) if x["result"] == "unfinished"])
        os.kill(hung["pid"], signal.SIGKILL)
        wait_until(lambda: not report(tmp_path)["running"][0]["alive"])
    assert re.search(rf"in det for .* when pid {hung['pid']} died", cli("slow", "prof").stdout)
    wait_until(lambda: served(tmp_path) == {"det": (82, 2)})
    rows = loads("name", "result", "error", "device", "pid", folder=tmp_path)
    assert [row[:4] for row in rows].count(("broken", "failed", "code 145000", 0)) == 2
    assert [row[:4] for row in rows].count(("det", "ok", None, 0)) in (3, 4)
    assert len({row[4] for row in rows} - {example.process.pid}) == 2
    assert "ge_prof" not in example.log()


def test_a_clean_stop_and_the_live_commands(example, cli, tmp_path):
    example.traffic(30)
    wait_until(lambda: served(tmp_path) == {"det": (30, 0)})
    assert len(json.loads(cli("top", "prof", "--json").stdout)["workers"]) == 2
    assert metrics(tmp_path)["ge_prof_loaded_models",] == 2
    example.traffic(10)
    example.stop()
    assert served(tmp_path) == {"det": (40, 0)}
    assert {(x["route"], x["cause"]) for x in slow(tmp_path)} == {
        ("det", "execution"),
        ("aclmdlLoadFromFile", "unknown"),
    }
    assert all(
        end for result, end in loads("result", "unload_ns", folder=tmp_path) if result == "ok"
    )
