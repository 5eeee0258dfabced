"""Whatever the host does, ge_prof does not hang it, fail its requests, or touch its files."""

import copy
import ctypes
import functools
import logging
import os
import pickle
import random
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cloudpickle
import pytest

import ge_prof
from ge_prof.analysis import read
from helpers import (
    LOADERS,
    OFF,
    ON,
    captures,
    counts,
    descriptors,
    loads,
    logged,
    report,
    threads,
    wait_until,
)
from isolation import in_fork

isolated = pytest.mark.isolated


# ---- Descriptors ----


@isolated
@pytest.mark.parametrize("reuse", ["lowest numbers", "our very numbers"])
def test_after_the_host_closes_our_descriptors_its_files_and_our_records_are_whole(reuse):
    ge_prof.init(ON)
    ge_prof.mark("before")
    wait_until(lambda: list(captures()[0].glob("host/data/*msproftx*")))
    ours = [int(fd) for fd in os.listdir("/proc/self/fd") if int(fd) > 2]
    os.closerange(3, 4096)
    own = [os.open(f"own{n}", os.O_RDWR | os.O_CREAT) for n in range(len(ours))]
    if reuse == "our very numbers":
        own += [os.dup2(own[0], number) for number in ours if number not in own]
    ge_prof.mark("after")
    ge_prof.report_model_load(1, "det")
    assert in_fork(lambda: [os.fstat(fd).st_size for fd in own]) == [0] * len(own)
    ge_prof.deinit()
    assert [os.fstat(fd).st_size for fd in own] == [0] * len(own)
    assert (counts(), loads("name")) == ({"before": 1, "after": 1}, [("det",)])
    assert (report()["dropped"], report()["warnings"]) == (0, [])


@isolated
def test_the_standard_descriptors_stay_free():
    def record_with_none_open():
        os.closerange(0, 3)
        ge_prof.init(ON)
        ge_prof.report_model_load(1, "det")
        return [fd for fd in range(3) if os.path.lexists(f"/proc/self/fd/{fd}")]

    assert in_fork(record_with_none_open) == []


# ---- Locks ----


def carry_on_beside_a_stalled_journal():
    ge_prof.init(OFF, journal="prof")
    Path("frozen").touch()
    with ThreadPoolExecutor(1) as pool:
        stuck = pool.submit(ge_prof.report_model_load, 1, "stuck")
        wait_until(ge_prof.models)
        assert in_fork(int) == 0
        for number in range(2, 102):
            ge_prof.report_model_load(number, "queued")
        assert "disk is not keeping up" in ge_prof.status().reason
        assert not stuck.done()
        os.unlink("frozen")
    assert (len(loads("name")), ge_prof.status().dropped) == (101, 0)


def test_a_stalled_journal_holds_up_only_the_load_that_met_it(isolated, preload):
    env = {"LD_PRELOAD": preload("frozen_disk")}
    isolated(carry_on_beside_a_stalled_journal, env=env, timeout=20)


def serve_in_a_child_while_the_disk_is_stalled():
    def serve():
        with ThreadPoolExecutor(1) as pool:
            pool.submit(ge_prof.mark, "first").result(10)
        os.unlink("frozen")

    ge_prof.init(ON)
    Path("frozen").touch()
    in_fork(serve)


def test_a_stalled_disk_does_not_keep_a_forked_childs_first_request(isolated, preload):
    env = {"LD_PRELOAD": preload("frozen_disk")}
    isolated(serve_in_a_child_while_the_disk_is_stalled, env=env, timeout=20)


@isolated
def test_a_c_log_handler_runs_with_no_lock_of_ours_held():
    library, seen = ctypes.CDLL(ge_prof.library_path()), []

    @ctypes.CFUNCTYPE(None, ctypes.c_int, ctypes.c_char_p, ctypes.c_void_p)
    def handler(level, message, context):
        def take_locks():
            library.ge_prof_domain_get(b"default"), library.ge_prof_start(), ge_prof.models()

        if level == logging.WARNING and threading.current_thread() is threading.main_thread():
            other = threading.Thread(target=take_locks, daemon=True)
            other.start(), other.join(3)
            seen.append(not other.is_alive())

    ge_prof.init(ON)
    library.ge_prof_log_set_handler(handler, None)
    ge_prof.init(ON)
    for number in range(1030):
        library.ge_prof_domain_get(b"%d" % number)
    next(Path("prof").glob("*.jsonl")).unlink()
    ge_prof.report_model_load(1, "det")
    library.ge_prof_log_set_handler(None, None)
    assert seen[:3] == [True] * 3


FORK_DURING_FIRST_LOAD = """
import logging, os, sys, threading, time, acl
logging.basicConfig(level=logging.INFO, filename=os.devnull)
warm_up = threading.Thread(target=acl.mdl.load_from_file, args=["parent.om"])
warm_up.start()
time.sleep(float(sys.argv[1]))
for _ in range(4):
    if os.fork() == 0:
        acl.mdl.load_from_file("child.om")
        sys.exit()
assert [os.wait()[1] for _ in range(4)] == [0] * 4
"""


@pytest.mark.parametrize("delay", [0, 0.0005, 0.001, 0.003])
def test_a_fork_during_the_first_load_neither_hangs_nor_spoils_the_child(cli, tmp_path, delay):
    (tmp_path / "acl.json").write_text('{"profiler": {"switch": "on", "output": "prof"}}')
    command = [sys.executable, "-W", "ignore", "-c", FORK_DURING_FIRST_LOAD, delay]
    done = cli("run", "--config", "acl.json", "--", *command, env={"PYTHONPATH": LOADERS})
    assert (done.returncode, done.stderr) == (0, "")
    assert sorted(loads("name", folder=tmp_path)) == [("child",)] * 4 + [("parent",)]


FORK_DURING_OUR_IMPORT = """
import os, signal, sys, threading, time, ge_prof
begun = threading.Event()
class Slow:
    def create_module(self, spec): pass
    def exec_module(self, module):
        begun.set()
        time.sleep(0.2)
        self.real.exec_module(module)
    def find_spec(self, name, path, target=None):
        if name == "ge_prof._in_process." + sys.argv[1]:
            spec = PathFinder.find_spec(name, path)
            self.real, spec.loader = spec.loader, self
            return spec
from importlib.machinery import PathFinder
sys.meta_path.insert(0, Slow())
def use():
    ge_prof.init({"profiler": {"output": "prof"}, "ge_prof": {"monitor": True}})
    ge_prof.execute(1)(print)
threading.Thread(target=use).start()
assert begun.wait(20)
if os.fork() == 0:
    signal.alarm(10)
    use()
    os._exit(0)
assert os.wait()[1] == 0
"""


@pytest.mark.parametrize("module", ["patching", "decorate"])
def test_a_child_that_is_forked_while_we_import_can_use_us(module, tmp_path):
    command = [sys.executable, "-W", "ignore", "-c", FORK_DURING_OUR_IMPORT, module]
    subprocess.run(command, cwd=tmp_path, check=True)


def call_at_random(seed, steps, forks):
    def record():
        with ge_prof.range("request"), ge_prof.execute(1), ge_prof.model_load("det.om"):
            ge_prof.range_end(ge_prof.range_start("inner"))

    def fork():
        in_fork(call_at_random, dice.random(), 8, False)

    dice = random.Random(seed)
    calls = [ge_prof.deinit, ge_prof.start, ge_prof.stop, ge_prof.status, ge_prof.models, record]
    calls += [functools.partial(ge_prof.init, config, watch=True) for config in (ON, OFF)]
    calls += [lambda: ge_prof.set_device(0), lambda: logging.getLogger("host").info("working")]
    for call in dice.choices(calls + [fork] * forks, k=steps):
        call()
    if not forks:
        ge_prof.deinit()


@isolated
@pytest.mark.parametrize("seed", range(3))
def test_forks_threads_logging_and_every_life_cycle_call_mix(seed):
    class Curious(logging.Handler):
        def emit(self, record):
            ge_prof.models()

    logging.basicConfig(level=logging.INFO, handlers=[Curious()], force=True)
    before = threads(), descriptors()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: call_at_random(seed * 4 + n, 60, True), range(4)))
    ge_prof.deinit()
    wait_until(lambda: (threads(), descriptors()) == before)
    assert all((capture / "host/end_info").exists() for capture in Path().glob("*/PROF_*"))
    assert (report(".")["dropped"], report(".")["warnings"]) == (0, [])


# ---- Logging ----


class Down(logging.Handler):
    def emit(self, record):
        Path("tried").touch()
        raise ConnectionError("the log shipper is down")


@pytest.mark.isolated(env={"PYTHONPATH": LOADERS})
@pytest.mark.parametrize(
    "call",
    [
        "with ge_prof.range('request'): pass",
        "with ge_prof.model_load('det.om'): pass",
        "ge_prof.mark('x')",
        "assert acl.mdl.execute(1, 0, 0) == 100000",
        "ge_prof.stop()",
    ],
)
def test_a_log_handlers_exception_never_reaches_the_program(call):
    ge_prof.instrument()
    ge_prof.init(ON)
    import acl

    logging.getLogger().addHandler(Down())
    ctypes.CDLL(ge_prof.library_path()).ge_prof_init(None)  # leaves a warning waiting
    exec(call, {"ge_prof": ge_prof, "acl": acl})
    assert Path("tried").exists()


@isolated
def test_a_log_handler_that_causes_a_message_is_not_entered_again():
    class Chatty(logging.Handler):
        def emit(self, record):
            steps.append("in")
            if len(steps) == 1:
                ge_prof.init(ON)
            steps.append("out")

    steps = []
    ge_prof.init(ON)
    logging.getLogger("ge_prof").addHandler(Chatty())
    ge_prof.init(ON)
    assert steps == ["in", "out"] * 2


def test_each_cause_gets_one_warning(cann):
    warnings = logged()
    ge_prof.init(ON)
    ge_prof.set_device(0)
    cann.turn(report_result=5)
    for _ in range(3):
        ge_prof.mark("refused")
    for _ in range(65_540):
        ge_prof.range_start("never ended")
    assert [warning[:18] for warning in warnings] == ["the cann collector", "too many ranges ar"]


# ---- Copies ----


@isolated
def test_decorated_functions_and_domains_can_be_pickled_and_copied():
    class Deployment:
        domain, span = ge_prof.domain("io"), ge_prof.range("load", domain="io")

        @ge_prof.range("infer", domain="model")
        def infer(self):
            with self.span:
                self.domain.mark("inside")

        @ge_prof.execute(3)
        async def stream(self):
            yield

    assert copy.deepcopy(Deployment.domain) is pickle.loads(pickle.dumps(Deployment.domain))
    assert copy.copy(Deployment.span) is not copy.deepcopy(Deployment.span)
    code = f"import ge_prof, pickle, sys; ge_prof.init({ON})\n"
    code += "pickle.load(sys.stdin.buffer)().infer()"
    subprocess.run([sys.executable, "-c", code], input=cloudpickle.dumps(Deployment), check=True)
    found = {(marker["domain"], marker["name"]) for marker in report()["markers"]}
    assert found == {("model", "infer"), ("io", "load"), ("io", "inside")}


# ---- The wall clock ----


def load_and_run(name):
    with ge_prof.model_load(name=name) as load:
        time.sleep(0.02)
    with ge_prof.execute(load.model_id):
        time.sleep(0.02)


def work_across_a_step(seconds):
    ge_prof.init(ON)
    load_and_run("before")
    with ge_prof.model_load(name="across"):
        os.environ["CLOCK_STEP"] = str(seconds)
        time.sleep(0.02)
    load_and_run("after")
    ge_prof.stop(), ge_prof.start()
    load_and_run("next capture")
    ge_prof.deinit()
    return time.time_ns()


@pytest.mark.parametrize("seconds", [3600, -3600])
def test_loads_and_executions_stay_on_one_timeline_when_the_wall_clock_steps(
    isolated, preload, tmp_path, seconds
):
    ended = isolated(work_across_a_step, seconds, env={"LD_PRELOAD": preload("stepped_clock")})
    profile = read(tmp_path)
    steps = [(row["start_ns"], "load " + row["name"]) for row in profile.loads]
    steps += [(row["start_ns"], "run " + row["model"]) for row in profile.executions]
    assert [what for _, what in sorted(steps)] == [
        *("load before", "run before", "load across", "load after", "run after"),
        *("load next capture", "run next capture"),
    ]
    assert ended - 600e9 < min(steps)[0] < max(steps)[0] < ended
    assert f"stepped by {seconds:+,}.0 s" in profile.warnings[0]
