"""The example server under real gunicorn and uvicorn, on ONNX Runtime and the stand-in pyACL."""

import json
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from helpers import LOADERS, OFF, ON, captures, counts, executions, loads, report, wait_until
from isolation import environment
from live_server import serve
from om_files import write_om
from standins.build import RELEASES
from toy_models import write_model

WIDTH = 4
INPUT = bytes(4 * WIDTH)
WITH_ACL = {"PYTHONPATH": LOADERS}
PLAIN_APP = """
import contextlib, fastapi, onnxruntime, ge_prof.hooks

@contextlib.asynccontextmanager
async def load(app):
    yield {"session": onnxruntime.InferenceSession("models/cls.onnx")}

app = fastapi.FastAPI(lifespan=%s)

@app.get("/health")
def health(request: fastapi.Request):
    return request.state.session.get_inputs()[0].name
"""


@pytest.fixture
def site(tmp_path):
    (tmp_path / "models").mkdir()
    for name in ("cls", "det"):
        write_model(tmp_path / f"models/{name}.onnx", WIDTH, layers=1)
        write_om(tmp_path / f"models/{name}.om")
    (tmp_path / "on.json").write_text(json.dumps(ON | {"ge_prof": {"monitor": True}}))
    (tmp_path / "watch.json").write_text(json.dumps(OFF | {"ge_prof": {"watch": True}}))
    return tmp_path


def is_closed(capture):
    return (capture / "host/end_info").exists()


@pytest.mark.parametrize(
    ("flags", "env"),
    [
        ([], {}),
        pytest.param(["--preload"], {}, marks=pytest.mark.release),
        (["--preload"], WITH_ACL),
    ],
    ids=["onnx", "onnx preloaded", "acl preloaded"],
)
def test_four_workers_have_their_loads_and_every_request_is_counted(site, flags, env):
    with serve(site, "--workers=4", *flags, config="on.json", env=environment(env)) as server:
        server.wait_for_workers(4)
        with ThreadPoolExecutor(8) as pool:
            paths = ["/infer/det"] * 120 + ["/infer/cls"] * 40
            assert set(pool.map(lambda path: server.request(path, INPUT), paths)) == {INPUT}
        health = server.health()
        assert server.stop() == 0
    assert health["profiler"]["recording"]
    assert [model["name"] for model in health["models"]] == ["cls", "det"]
    assert "Traceback" not in server.log.read_text()
    assert executions(site) == {"det": 120, "cls": 40}
    assert (counts(site), report(site)["warnings"]) == (
        {"POST /infer/{name}": 160, "GET /health": 1},
        [],
    )
    loaded = loads("pid", "name", folder=site)
    loaders = {pid for pid, _ in loaded}
    master_loads = bool(flags) and not env
    assert len(loaders) == (1 if master_loads else 4)
    assert (server.process.pid in loaders) == master_loads
    assert sorted(loaded) == sorted((pid, name) for pid in loaders for name in ("cls", "det"))
    assert [is_closed(capture) for capture in captures(site / "prof")] == [True] * (
        4 + master_loads
    )


def test_a_worker_killed_in_a_hot_swap_is_unfinished_and_its_replacement_is_recorded(site):
    with (
        serve(site, config="on.json", env=environment(WITH_ACL)) as server,
        ThreadPoolExecutor() as pool,
    ):
        victim = server.health()["pid"]
        for hold in (False, True):
            write_om(site / "new.om").rename(site / "models/det.om")
            if not hold:
                server.request("/infer/det", INPUT)
                os.link(site / "models/det.om", site / "keeps its inode in use")
        (site / "models/det.om.hold").touch()
        request = pool.submit(server.request, "/infer/det", INPUT)
        wait_until(lambda: ("unfinished",) in loads("result", folder=site))
        os.kill(victim, signal.SIGKILL)
        assert request.exception() is not None
        (site / "models/det.om.hold").unlink()
        replacement = server.health()["pid"]
    assert loads("pid", "name", "result", folder=site) == [
        (victim, "cls", "ok"),
        (victim, "det", "ok"),
        (victim, "det", "ok"),
        (victim, "det", "unfinished"),
        (replacement, "cls", "ok"),
        (replacement, "det", "ok"),
    ]
    assert executions(site) == {"det": 1}


def test_two_captures_in_a_row_during_traffic_are_whole_and_no_request_fails(site, cli):
    done = threading.Event()

    def traffic():
        while not done.is_set():
            server.request("/infer/det", INPUT)

    flags = ["--workers=2", "--preload"]
    with (
        serve(site, *flags, config="watch.json", env=environment()) as server,
        ThreadPoolExecutor() as pool,
    ):
        server.wait_for_workers(2)
        wait_until(lambda: len(list(site.glob("prof/*.jsonl"))) == 3)
        clients = [pool.submit(traffic) for _ in range(3)]
        try:
            rounds = [cli("capture", "--config", "watch.json", "--seconds", 1) for _ in range(2)]
        finally:
            done.set()
        assert [client.exception() for client in clients] == [None] * 3
        assert server.stop() == 0
    for command in rounds:
        heading, *lines = command.stdout.splitlines()
        assert (command.returncode, heading) == (0, "3 of 3 workers answered.")
        summary = report(*(line.split(": ")[1] for line in lines))
        assert (summary["dropped"], summary["warnings"]) == (0, [])
        assert [entry["model"] for entry in summary["executions"]] == ["det"]
    assert [is_closed(capture) for capture in captures(site / "prof")] == [True] * 6


@pytest.mark.parametrize(
    "release", [pytest.param(x, marks=[pytest.mark.release] * (x != "9.1")) for x in RELEASES]
)
def test_the_readmes_flow_on_each_release_of_cann(site, cli, standins, release):
    cann = standins.cann(release, site / "violations")
    config = {"profiler": OFF["profiler"] | {"task_time": "l0"}, "ge_prof": {"watch": True}}
    (site / "acl.json").write_text(json.dumps(config))
    env = WITH_ACL | cann.environment()
    assert cli("check", "acl.json", env=env).returncode == 0
    with serve(site, "--workers=2", config="acl.json", env=environment(env)) as server:
        server.wait_for_workers(2)
        command = cli("capture", "--config", "acl.json", "--seconds", 0.2)
        assert server.request("/infer/det", INPUT) == INPUT
        folders = captures(site / "prof")
        assert [is_closed(folder) for folder in folders] == [True, True]
        assert server.stop() == 0
    heading, *lines = command.stdout.splitlines()
    assert (command.returncode, heading) == (0, "2 of 2 workers answered.")
    assert sorted(line.split(": ")[1] for line in lines) == [str(folder) for folder in folders]
    assert sorted(loads("name", folder=site)) == [("cls",), ("cls",), ("det",), ("det",)]
    assert cann.take_violations() == []


@pytest.mark.parametrize("how", ["lifespan", "gunicorn"])
def test_one_line_adopts_the_start_up_hooks(site, how):
    hooked = 'ge_prof.hooks.lifespan("on.json", inner=load)'
    (site / "plain.py").write_text(PLAIN_APP % (hooked if how == "lifespan" else "load"))
    if how == "gunicorn":
        line = 'post_fork, worker_exit = ge_prof.hooks.gunicorn("on.json")'
        (site / "gunicorn.conf.py").write_text(f"import ge_prof.hooks\n{line}\n")
    with serve(site, "--workers=2", "--preload", app="plain:app", env=environment()) as server:
        server.wait_for_workers(2)
        assert server.health() == "x"
        assert server.stop() == 0
    assert loads("name", folder=site) == [("cls",)] * 2
    assert [is_closed(capture) for capture in captures(site / "prof")] == [True] * 2
