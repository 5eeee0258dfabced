"""Incidents in a real server with no change to its code. Each gets its true cause and its line."""

import contextlib
import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from ge_prof.analysis._output.requests.stacks import frame_to_open
from ge_prof.cli._views.words import why
from helpers import wait_until
from isolation import IS_ALONE
from monitored import kept
from om_files import write_om
from served_apps import APPS, UVICORN, ask, monitored, receive, send

pytestmark = pytest.mark.xdist_group("causes")
SOURCE = (APPS / "causes.py").read_text().splitlines()
PY_SPY = Path(sys.executable).with_name("py-spy")


class Site:
    def __init__(self, folder, server):
        self.folder, self.server = folder, server
        self.pid = int(ask(server, "/pid")[1])

    def warm(self, route):
        assert {ask(self.server, f"/{route}")[0] for _ in range(4)} == {200}

    def begin(self, route, name=None, bad=1, until=None):
        self.warm(route)
        return self.send(route, name, bad, until)

    def send(self, route, name=None, bad=1, until=None):
        (self.folder / (until or "nothing")).unlink(missing_ok=True)
        connection = send(self.server, f"/{route}?bad={bad}", name or route)
        wait_until(lambda: not until or (self.folder / until).exists())
        return connection

    def suffer(self, route, name=None, **options):
        receive(self.begin(route, name, **options))
        return kept(name or route, self.folder)


@contextlib.contextmanager
def started(folder, **options):
    write_om(folder / "decoder.om")
    with monitored(folder, *UVICORN, "causes:app", **options) as server:
        yield Site(folder, server)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with started(tmp_path_factory.mktemp("causes")) as running:
        yield running
        assert "fault in ge_prof" not in running.server.log.read_text()


def blamed(request):
    """Other tests may take the cores, and that is then truly a cause too."""
    return next(part for part in request["parts"] if part["kind"] not in ("cpu", "unknown"))


def line(stack):
    frame = frame_to_open(stack)
    return frame["function"], SOURCE[frame["line"] - 1].strip()


@pytest.mark.parametrize(
    ("route", "state", "function", "text", "words"),
    [
        ("resize", "ran", "spin", "", ""),
        ("match", "ran", "match", "re.match", "inside re"),
        ("parse", "ran", "parse", "json.loads", "inside json"),
        ("convert", "waited", "convert", "subprocess.run", "inside subprocess"),
        ("read_reply", "waited", "read_reply", "reply.readline", "inside socket"),
        ("save", "waited", "save", "create table", ""),
        ("borrow", "waited", "borrow", "connections.get", "inside queue"),
        ("fan_out", "waited", "fetch_shard", "time.sleep", ""),
        ("touch", "ran", "touch", "memory", "mostly on page faults"),
        ("gather", "waited", "ask_index", "asyncio.sleep", ""),
        ("slowest_of_two", "waited", "ask_index", "asyncio.sleep", ""),
        ("race", "waited", "ask_socket", "reader.read", ""),
        ("group", "waited", "ask_index", "asyncio.sleep", ""),
        ("offload", "waited", "fetch_shard", "time.sleep", ""),
        ("forget", "waited", "forget", "asyncio.sleep", ""),
        ("stream", "waited", "tokens", "asyncio.sleep", ""),
    ],
)
def test_the_line_at_which_a_request_ran_or_waited(site, route, state, function, text, words):
    for attempt in range(3 if route in ("match", "parse") else 1):  # those two keep the GIL
        request = site.suffer(route, f"{route}{attempt}")
        part = next(x for x in request["parts"] if x["kind"] not in ("cpu", "unknown", "gc"))
        if part.get("stack"):
            break
    assert (part["kind"], part["state"], line(part["stack"])[0]) == ("code", state, function)
    assert text in line(part["stack"])[1] and words in why(request | {"parts": [part]})


def test_a_middleware(site):
    receive(site.begin("pid", "token", bad="token"))
    stack = blamed(kept("token", site.folder))["stack"]
    assert [x["function"] for x in stack if not x["library"]] == ["authorise", "check_token"]


@pytest.mark.parametrize(
    ("holder", "sign", "waiter"),
    [("rebuild_cache", "rebuilding", "look_up"), ("refresh", "refreshing", "read_guarded")],
)
def test_a_lock_and_what_had_it_among_other_busy_requests(site, holder, sign, waiter):
    others = [site.begin("convert", "bystander"), site.begin("idle", "idler")]
    others.append(site.begin(holder, until=sign))
    request = site.suffer(waiter)
    list(map(receive, others))
    assert re.match(
        rf"waited .* in {waiter} \(causes.py:\d+\).*; {holder} was in {holder} \(", why(request)
    )


@pytest.mark.parametrize(
    ("route", "holder"), [("beside_flush", "flush_stats"), ("beside_reindex", "spin")]
)
def test_a_thread_that_has_the_gil_is_not_the_models_fault(site, route, holder, monkeypatch):
    monkeypatch.setenv(IS_ALONE, "1")  # or its waits for a core would count as its own running
    for attempt in range(3):  # a holder that ends before the sampler has the GIL goes unnamed
        part = blamed(request := site.suffer(route, f"{route}{attempt}"))
        time.sleep(0.7 * (holder == "spin"))  # until that has ended
        if part.get("holder"):
            break
    assert part["kind"] == "gil" and part["holder"], why(request)
    assert line(part["holder"])[0] == holder
    assert (
        sum(x["duration_ns"] for x in request["parts"] if x["kind"] == "execution")
        < part["duration_ns"]
    )


@pytest.mark.parametrize("blocker", ["block", "log_later"])
def test_a_stall_of_the_loop_names_its_line_to_one_at_the_door(site, blocker):
    blocking = site.begin(blocker, until="logging")
    ask(site.server, "/pid", f"behind {blocker}"), receive(blocking)
    part = blamed(kept(f"behind {blocker}", site.folder))
    assert (part["kind"], line(part["holder"])) == ("event_loop", ("write_log", "time.sleep(LONG)"))
    if blocker == "block":
        assert re.match(r"its own code held .* in write_log \(", why(kept(blocker, site.folder)))


def test_a_stall_is_the_cause_only_for_a_request_that_would_have_gone_on(site):
    waiting = [site.begin("idle"), site.begin("listen")]
    site.warm("nap")
    waiting += [site.send("nap", until="napping"), site.send("block", "blocker")]
    list(map(receive, waiting))
    assert blamed(kept("nap", site.folder))["kind"] == "event_loop"
    for name in ("idle", "listen"):
        request = kept(name, site.folder)
        assert line(blamed(request)["stack"])[0] == name
        assert sum(x["duration_ns"] for x in request["parts"] if x["kind"] == "event_loop") < 15e7


@pytest.mark.alone
def test_other_processes_on_its_core(tmp_path):
    with started(tmp_path) as site, contextlib.ExitStack() as stack:
        core = {max(os.sched_getaffinity(0))}
        site.warm("tokenize")
        for thread in map(int, os.listdir(f"/proc/{site.pid}/task")):
            if "ge_prof" not in Path(f"/proc/{site.pid}/task/{thread}/comm").read_text():
                os.sched_setaffinity(thread, core)
        for _ in range(4):
            rival = stack.enter_context(
                subprocess.Popen(["sh", "-c", "while :; do :; done"], start_new_session=True)
            )
            stack.callback(rival.kill), os.sched_setaffinity(rival.pid, core)
        receive(site.send("tokenize"))
    assert re.match(r"had no CPU for .*: other processes", why(kept("tokenize", tmp_path)))


def test_a_stopped_process_is_no_cause_for_a_request_that_waits_on(site):
    waiting = [
        site.begin("listen", "unmoved"),
        site.begin("tokenize", "stopped", until="tokenizing"),
    ]
    os.kill(site.pid, signal.SIGSTOP), time.sleep(0.8), os.kill(site.pid, signal.SIGCONT)
    list(map(receive, waiting))
    assert re.match(
        r"had no CPU for .*: the process was stopped", why(kept("stopped", site.folder))
    )
    assert "stopped" not in why(kept("unmoved", site.folder))


@contextlib.contextmanager
def throttled(pid):
    """To 5 ms in each 50."""
    root = Path("/sys/fs/cgroup")
    is_first = (root / "cpu/cpu.cfs_quota_us").exists()
    own = re.search(
        r":cpu(?:,\w+)?:(.*)" if is_first else r"0::(.*)", Path("/proc/self/cgroup").read_text()
    )
    group = (
        root / "cpu" / own[1][1:] / f"ge_prof_{pid}"
        if is_first
        else root / own[1][1:] / f"ge_prof_{pid}"
    )
    files = (
        {"cpu.cfs_period_us": 50000, "cpu.cfs_quota_us": 5000}
        if is_first
        else {"cpu.max": "5000 50000"}
    )
    try:
        group.mkdir()
        for name, value in (files | {"cgroup.procs": pid}).items():
            (group / name).write_text(str(value))
    except OSError:
        with contextlib.suppress(OSError):
            group.rmdir()
        pytest.skip("needs to make a cgroup")
    try:
        yield
    finally:
        (group.parent / "cgroup.procs").write_text(str(pid))
        group.rmdir()


def test_a_cgroups_quota(site):
    site.warm("tokenize")
    with throttled(site.pid):
        receive(site.send("tokenize", "throttled"))
    assert re.match(r"had no CPU for .*: its cgroup", why(kept("throttled", site.folder)))


def spied(pid, function):
    """The line at which py-spy finds that function."""
    done = subprocess.run([PY_SPY, "dump", "--json", f"--pid={pid}"], capture_output=True)
    if b"Permission" in done.stderr:
        pytest.skip("py-spy may not look")
    frames = (frame for thread in json.loads(done.stdout) for frame in thread["frames"])
    return next((frame["line"] for frame in frames if frame["name"] == function), None)


@pytest.mark.parametrize(
    ("route", "function"), [("rebuild_cache",) * 2, ("fan_out", "fetch_shard")]
)
def test_py_spy_agrees(site, route, function):
    connection = site.begin(route, f"spied {route}")
    seen = wait_until(lambda: spied(site.pid, function))
    receive(connection)
    assert frame_to_open(blamed(kept(f"spied {route}", site.folder))["stack"])["line"] == seen


def test_a_gil_that_is_never_let_go_has_its_thread_and_with_py_spy_its_line(tmp_path, cli):
    with started(tmp_path) as site, contextlib.closing(site.begin("keep_gil")):
        wait_until(lambda: "kept the GIL" in why(kept("keep_gil", tmp_path, "unfinished")))
        thread = re.search(r"its thread \((\d+)\)", why(kept("keep_gil", tmp_path, "unfinished")))[
            1
        ]
        assert Path(f"/proc/{site.pid}/task/{thread}").exists() and int(thread) != site.pid
        assert (
            f"in keep_gil (causes.py:{spied(site.pid, 'keep_gil')})" in cli("slow", "prof").stdout
        )


def test_a_hung_request_has_its_stack_while_it_hangs_and_after_a_crash(tmp_path):
    with started(tmp_path) as site, contextlib.closing(site.begin("idle")):
        hung = kept("idle", tmp_path, "unfinished")
        assert re.match(r"waiting in idle \(causes.py:\d+\).* so far", why(hung))
        with contextlib.closing(site.begin("crash")):
            site.server.process.wait(30)
    assert re.match(r"waiting in crash \(.* died", why(kept("crash", tmp_path, "unfinished")))
