"""Where work moves between lines faster than it is sampled, each line gets its own time."""

import contextlib
import ctypes
import os
import re
import resource
import sqlite3
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

import ge_prof
from ge_prof._in_process.stacks import answers
from ge_prof.analysis._output.requests.causes import parts_of
from ge_prof.analysis._output.requests.stacks import frame_to_open
from ge_prof.analysis._store.monitor.samples import TIMES
from helpers import OFF, wait_until
from isolation import in_fork
from monitored import kept, pretend

MS = 10**6
PR_SET_DUMPABLE = 4


def compute(seconds):
    until = time.perf_counter() + seconds
    while time.perf_counter() < until:
        pass


def look_for_file():
    os.path.exists("missing")


def query():
    sqlite3.connect(":memory:").execute("select 1").connection.close()


def nap(seconds=1e-4):
    time.sleep(seconds)


@contextlib.contextmanager
def monitoring():
    with ge_prof.profiling(OFF, monitor=True):
        for _ in range(5):
            pretend("/a", 0.001)
        yield


def share(request, state, function):
    found = (x for x in request["parts"] if x.get("state") == state and x.get("stack"))
    ns = sum(x["duration_ns"] for x in found if frame_to_open(x["stack"])["function"] == function)
    return ns / request["duration_ns"]


def computing_between(brief_call):
    with monitoring(), ge_prof.request("/a", "r"):
        for _ in range(400):
            compute(0.002), brief_call()
    return kept("r")


@pytest.mark.alone
@pytest.mark.isolated
@pytest.mark.parametrize("brief_call", [look_for_file, query, nap])
def test_a_line_is_not_blamed_for_being_where_the_gil_is_let_go(brief_call):
    request = computing_between(brief_call)
    assert share(request, "ran", "compute") > 0.15  # of some 20 samples; the fault gives none


@pytest.mark.alone
@pytest.mark.isolated
@pytest.mark.skipif(sys.version_info >= (3, 16), reason="the layout of its GIL is not known")
def test_a_sampler_that_has_lost_the_gil_to_brief_calls_gets_it_back():
    walk = answers.walk_threads
    answers.walk_threads = lambda wanted: [nap(0.001) for _ in range(3)] and walk(wanted)
    request = computing_between(look_for_file)
    assert share(request, "ran", "compute") + share(request, "ran", "look_for_file") > 0.15


@pytest.mark.alone
@pytest.mark.isolated
def test_running_and_waiting_in_turn_go_each_to_its_own_line():
    with monitoring(), ge_prof.request("/a", "r"):
        for _ in range(170):
            compute(0.0031), nap(0.0029)
    request = kept("r")
    assert share(request, "waited", "compute") + share(request, "ran", "nap") < 0.4  # else a half
    assert share(request, "ran", "compute") + share(request, "waited", "nap") > 0.55


@pytest.mark.isolated
def test_a_crowd_that_has_gone_leaves_the_next_request_its_samples():
    def dear(*arguments, decide=answers._decide):
        until = time.thread_time() + 0.0007 * (not gone.is_set())
        while time.thread_time() < until:
            pass
        return decide(*arguments)

    def wait():
        with ge_prof.request("/crowd"):
            gone.wait(30)

    answers._decide, gone = dear, threading.Event()
    with monitoring(), ThreadPoolExecutor(24) as pool:
        crowd = [pool.submit(wait) for _ in range(24)]
        nap(0.7), gone.set(), [one.result() for one in crowd]
        with ge_prof.request("/a", "r"):
            nap(0.5)
    assert share(kept("r"), "waited", "nap") > 0.5


def compute_until(done):
    while not done.is_set():
        pass


@pytest.mark.isolated
@pytest.mark.parametrize("step", [nap, partial(compute, 0.005)], ids=["runnable", "running"])
def test_a_wait_for_the_gil_keeps_its_holder_when_the_waiter_is_found_between_two(step):
    with monitoring(), ThreadPoolExecutor(1) as pool:
        os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])  # for this thread and the pool's
        pool.submit(compute_until, done := threading.Event())
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))  # so it wakes without a core
        with ge_prof.request("/a", "r"):
            for _ in range(100):
                step()
        nap(0.05), done.set()
    waits = [x for x in kept("r")["parts"] if x["kind"] == "gil"]
    unnamed_ns = sum(x["duration_ns"] for x in waits if not x["holder"])
    assert unnamed_ns < 0.35 * sum(x["duration_ns"] for x in waits)  # else about half


def wakings():
    return resource.getrusage(resource.RUSAGE_SELF).ru_nvcsw


@pytest.mark.release
@pytest.mark.isolated
def test_threads_behind_calls_that_keep_the_gil_are_not_woken_much_more():
    done, before = threading.Event(), wakings()

    def serve(work):
        while not done.is_set():
            with ge_prof.request("/a"):
                work()

    with monitoring(), ThreadPoolExecutor(204) as pool:
        ctypes.CDLL(None).prctl(PR_SET_DUMPABLE, 0)  # as after setuid
        began = time.monotonic()
        for _ in range(200):
            pool.submit(serve, lambda: nap(0.01))
        for _ in range(4):
            pool.submit(serve, lambda: re.match("(a+)+$", "a" * 22 + "b"))
        time.sleep(2), done.set()
    by_python = 200 * (time.monotonic() - began) / sys.getswitchinterval()
    assert wakings() - before < 3 * by_python  # the fault gives six times


def go_on(ended, answered):
    ended.set(), answered.wait(30)


@pytest.mark.isolated
def test_a_stack_that_is_taken_after_the_end_is_not_the_requests():
    asked, ended, answered = (threading.Event() for _ in range(3))

    def late_walk(wanted, walk=answers.walk_threads):
        asked.set(), ended.wait(30)
        found = walk(wanted)
        answered.set()
        return found

    answers.walk_threads = late_walk
    with monitoring():
        with ge_prof.request("/a", "r"):
            asked.wait(30), nap(0.1)
        go_on(ended, answered)
    assert "go_on" not in str(kept("r"))


def sample(function, at_ms, for_ms, ms):
    frame = {"function": function, "file": "app.py", "line": len(function), "library": None}
    found = {"at_ns": at_ms * MS, "for_ns": for_ms * MS, "place": "thread", "stack": [frame]}
    found |= {"times": dict.fromkeys(TIMES, 0) | {"ran": ms * MS}, "others": [], "holder": None}
    return found | dict.fromkeys(["gil_thread", "is_inside", "is_asleep", "faults", "system_ns"], 0)


def parts(*samples):
    work = {"kind": "request", "duration_ns": 1000 * MS, "result": "ok", "usual_ns": MS}
    found = parts_of(work | {"spans": [], "samples": list(samples)}, str)
    return [
        (x["name"] and x["name"].split()[0], round(x["duration_ns"] / MS))
        for x in found
        if x["duration_ns"] > MS
    ]


def test_a_line_that_comes_first_and_last_keeps_its_time():
    found = parts(sample("first_and_last", 0, 1000, 400), sample("between", 200, 600, 600))
    assert found == [("between", 600), ("first_and_last", 400)]


def test_short_waits_between_runs_are_not_given_to_a_long_wait_elsewhere():
    def mixed(function, at_ms, ran_ms, slept_ms, is_asleep):
        found = sample(function, at_ms, 1000 - at_ms, ran_ms) | {"is_asleep": is_asleep}
        return found | {"times": found["times"] | {"slept": slept_ms * MS}}

    work, db, cache = (
        mixed("work", 0, 100, 150, 0),
        mixed("db", 9, 150, 250, 1),
        mixed("cache", 99, 0, 350, 1),
    )
    assert parts(work, db, cache) == [("db", 400), ("cache", 350), ("work", 250)]


@pytest.mark.isolated
def test_the_switch_interval_is_the_programs_afterwards_and_in_a_child():
    sys.setswitchinterval(0.004)
    with monitoring(), ge_prof.request("/a"):
        compute(0.1), ctypes.PyDLL(None).usleep(100_000)  # which keeps the GIL
        seen = {compute(0.002) or in_fork(sys.getswitchinterval) for _ in range(40)}
    wait_until(lambda: sys.getswitchinterval() == 0.004)
    assert seen == {0.004}


def serve_slowly(seconds):
    with ge_prof.request("/a"):
        compute(seconds)


@pytest.mark.isolated
def test_a_program_that_saves_and_restores_the_switch_interval_ends_with_its_own():
    with monitoring(), ThreadPoolExecutor() as pool:
        busy = [pool.submit(serve_slowly, 0.8) for _ in range(3)]
        while not all(x.done() for x in busy):
            saved = sys.getswitchinterval()
            sys.setswitchinterval(0.001), compute(0.02), sys.setswitchinterval(saved)
            time.sleep(0.01)
    assert sys.getswitchinterval() == 0.005


@pytest.mark.isolated
def test_a_long_switch_interval_still_keeps_other_threads_out():
    woken = []
    sys.setswitchinterval(100)
    with monitoring(), ge_prof.request("/a"):
        threading.Timer(0.1, woken.append, [True]).start()
        compute(0.4)
        assert not woken
