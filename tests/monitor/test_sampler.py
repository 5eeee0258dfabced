"""The sampler is a good guest, rests while all is well, and blames no mere overlap."""

import asyncio
import contextlib
import ctypes
import gc
import os
import queue
import re
import subprocess
import sys
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import ge_prof
from ge_prof.cli._views.words import why
from helpers import OFF, logged, threads, wait_until
from isolation import in_fork
from monitored import kept, pretend, slow
from served_apps import GUNICORN, UWSGI, ask, monitored, receive, send

isolated = pytest.mark.isolated


def usually(route, seconds):
    for _ in range(5):
        pretend(route, seconds)


def kinds(request):
    """But for the two that other tests' load may bring."""
    return [x["kind"] for x in request["parts"] if x["kind"] not in ("cpu", "unknown")]


def dawdle(name, seconds=0.3, route="/a"):
    with ge_prof.request(route, name):
        time.sleep(seconds)


@isolated
@pytest.mark.parametrize(("usual", "options"), [(0.39, {}), (0.001, {"stacks": False})])
def test_nothing_is_sampled_while_all_is_well_or_with_stacks_off(usual, options):
    with ge_prof.profiling(OFF, monitor=True, **options):
        usually("/a", usual)
        with ge_prof.request("/a", "calm"):
            time.sleep(0.4)
            assert not options or threads() == 2
    assert kinds(kept("calm")) == []


@isolated
def test_its_thread_goes_at_deinit_and_comes_again_after_init():
    before = threads()
    for name in ("first", "second"):
        with ge_prof.profiling(OFF, monitor=True):
            dawdle(name)
            assert (threading.active_count(), gc.isenabled()) == (1, True)
        wait_until(lambda: threads() == before)
        assert "in dawdle (test_sampler.py:" in why(kept(name))


@isolated
def test_no_variable_is_read_and_none_of_the_programs_code_is_run():
    touched = []

    class Secret:
        def __getattribute__(self, name):
            touched.append(name)

        __repr__ = __str__ = __eq__ = __hash__ = __bool__ = lambda *_: touched.append("method")

    async def handle(secret, password):
        with ge_prof.request("/a", "private"):
            await asyncio.wait_for(asyncio.sleep(0.3, secret), 9)
            touched.append("end")

    async def serve():
        await handle(Secret(), "ali" + "ce")

    with ge_prof.profiling(OFF, monitor=True):
        asyncio.run(serve())
    assert touched[0] == "end" and "in handle (" in why(kept("private"))
    assert not any(b"alice" in path.read_bytes() for path in Path("prof").iterdir())


@isolated
def test_forks_while_stacks_are_being_taken_and_a_child_takes_its_own():
    def child(number):
        dawdle(f"child {number}", 0.3 * (number == 0))
        ge_prof.deinit()

    with ge_prof.profiling(OFF, monitor=True), ge_prof.request("/forking"):
        time.sleep(0.12)
        for number in range(40):
            in_fork(child, number)
    assert "in dawdle (" in why(kept("child 0"))


AT_EXIT = """
import ge_prof, sys, threading, time
ge_prof.init({"profiler": {"switch": "off", "output": "prof"}}, monitor=True)
def work():
    with ge_prof.request("/a"):
        while True:
            sum(range(20000))
for _ in range(3):
    threading.Thread(target=work, daemon=True).start()
time.sleep(float(sys.argv[1]))
"""


def test_an_exit_among_overdue_requests_is_clean(tmp_path):
    def run(seconds):
        command = [sys.executable, "-X", "dev", "-c", AT_EXIT, str(seconds)]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, timeout=60)
        return done.returncode, done.stderr

    with ThreadPoolExecutor(2) as pool:
        assert set(pool.map(run, [0.1, 0.11, 0.13, 0.2])) == {(0, b"")}


@isolated
def test_a_crowd_on_one_route_does_not_hide_an_incident_on_another():
    async def handle(route, name, seconds):
        with ge_prof.request(route, name):
            await asyncio.sleep(seconds)

    async def serve():
        crowd = [asyncio.create_task(handle("/crowd", None, 2)) for _ in range(1000)]
        await asyncio.sleep(0.3)
        await asyncio.gather(handle("/other", "lone", 1.5), *crowd)

    warnings = logged()
    with ge_prof.profiling(OFF, monitor=True):
        asyncio.run(serve())
    assert (kept("lone")["cause"], warnings) == ("code", [])


@isolated
def test_a_slow_load_and_a_slow_execution_with_no_request_have_their_lines():
    def fetch_weights():
        time.sleep(0.6)

    with ge_prof.profiling(OFF, monitor=True):
        with ge_prof.model_load(name="det") as load:
            load.model_id = 1
            fetch_weights()
        with ge_prof.execute(1):
            fetch_weights()
    found = {x["kind"]: x for x in slow()}
    assert re.match(r"loading det, .*: waited .* in fetch_weights \(", why(found["load"]))
    assert found["execution"]["parts"][0]["stack"][-1]["function"] == "fetch_weights"


@isolated
def test_a_range_keeps_its_time_and_gains_the_line():
    with ge_prof.profiling(OFF, monitor=True), ge_prof.request("/a", "r"), ge_prof.range("decode"):
        time.sleep(0.4)
    assert kept("r")["cause"] == "range"
    assert re.match(r"decode, .*: waited .* in test_a_range_keeps", why(kept("r")))


@isolated
def test_a_batcher_is_the_cause_only_for_those_that_wait_for_it():
    jobs, done = queue.Queue(), threading.Event()

    def batcher():
        while not done.is_set():
            with ge_prof.execute(1):
                time.sleep(0.01)
            if not jobs.empty() and time.monotonic() > jobs.queue[0][0]:
                jobs.get()[1].set()

    def ask_batcher(seconds, name=None):
        with ge_prof.request("/batched", name):
            jobs.put((time.monotonic() + seconds, answered := threading.Event()))
            answered.wait()

    with ge_prof.profiling(OFF, monitor=True):
        usually("/health", 0.001), usually("/steady", 0.05), usually("/db", 0.001)
        (thread := threading.Thread(target=batcher)).start()
        dawdle("sleeper", route="/health"), dawdle("steady", 0.06, "/steady")
        with ge_prof.request("/db", "borrower"), contextlib.suppress(queue.Empty):
            queue.Queue().get(timeout=0.3)
        list(map(ask_batcher, [0.05] * 3)), ask_batcher(0.4, "client")
        done.set(), thread.join()
    assert "execution" not in kinds(kept("sleeper")) + kinds(kept("steady"))
    assert kinds(kept("borrower"))[0] == "code" and "execution" not in kinds(kept("borrower"))
    assert kept("client")["cause"] == "execution"
    assert "as shared work, while it waited in ask_batcher (" in why(kept("client"))


@isolated
def test_the_programs_switch_for_the_collector_stays_its_own():
    def deep(depth):
        return deep(depth - 1) if depth else done.wait()

    done, thresholds = threading.Event(), gc.get_threshold()
    sys.setswitchinterval(1e-5)
    with ge_prof.profiling(OFF, monitor=True), ThreadPoolExecutor(30) as pool:
        pool.map(ge_prof.request("/a")(deep), [40] * 30)
        until, seen = time.monotonic() + 0.7, set()
        while time.monotonic() < until:
            seen.add(gc.isenabled())
        done.set()
    wait_until(lambda: gc.get_threshold() == thresholds)
    assert seen == {True}


@isolated
@pytest.mark.skipif(sys.version_info < (3, 11), reason="code does not know its class")
def test_a_lock_of_the_same_name_in_another_class_is_not_the_likely_one():
    class Stats:
        _lock = threading.Lock()

        def push(self):
            with self._lock:
                pass
            time.sleep(0.7)

    class Words:
        _lock = threading.Lock()

        def hold(self, seconds):
            with self._lock:
                time.sleep(seconds)

    with ge_prof.profiling(OFF, monitor=True), ThreadPoolExecutor(2) as pool:
        pool.submit(ge_prof.request("/push")(Stats().push)), pool.submit(Words().hold, 0.6)
        wait_until(Words._lock.locked)
        with ge_prof.request("/words", "waiter"):
            Words().hold(0)
    assert "was in hold (" in why(kept("waiter")) and "push" not in why(kept("waiter"))


@isolated
def test_a_sleeper_is_no_victim_of_a_collection_or_of_a_thread_with_the_gil():
    junk = [[] for _ in range(500_000)]

    def hog():
        time.sleep(0.1)
        gc.collect(), ctypes.PyDLL(None).usleep(200_000)

    with ge_prof.profiling(OFF, monitor=True):
        usually("/a", 0.001)
        threading.Thread(target=hog).start()
        dawdle("sleeper", 1.2)
    others = [x for x in kept("sleeper")["parts"] if x["kind"] in ("gc", "gil")]
    assert junk and sum(part["duration_ns"] for part in others) < 5e7


@isolated
def test_repeated_stalls_are_no_cause_for_a_wait_that_outlasts_them():
    async def serve():
        loop = asyncio.get_running_loop()
        for turn in range(5):
            loop.call_later(0.2 * turn + 0.01, time.sleep, 0.15)
        loop.call_later(1.4, (answer := loop.create_future()).set_result, 1)
        with ge_prof.request("/a", "patient"):
            await answer

    with ge_prof.profiling(OFF, monitor=True):
        usually("/a", 0.001)
        asyncio.run(serve())
    assert (
        sum(x["duration_ns"] for x in kept("patient")["parts"] if x["kind"] == "event_loop") < 1e8
    )


@isolated
def test_after_a_change_of_user_a_wait_for_the_gil_is_still_known():
    def flush():
        ctypes.PyDLL(None).usleep(600_000)

    with ge_prof.profiling(OFF, monitor=True):
        usually("/a", 0.001)
        if os.geteuid() == 0:
            os.seteuid(65534)
        ctypes.CDLL(None).prctl(4, 0)  # not dumpable, which hides the threads' system calls
        threading.Timer(0.005, flush).start()
        dawdle("victim", 0.02)
        os.seteuid(os.getuid())
    assert "for the GIL, which flush (" in why(kept("victim"))


@pytest.mark.parametrize(
    "command",
    [
        [*GUNICORN, "frameworks:flask_app()"],
        [*GUNICORN, "frameworks:flask_app()", "--threads=2", "--preload"],
        [*GUNICORN, "frameworks:flask_app()", "--worker-class=gevent"],
        [*UWSGI, "--module=frameworks:flask_app()", "--master", "--threads=2", "--die-on-term"],
    ],
    ids=["sync", "threads", "gevent", "uwsgi"],
)
def test_the_line_under_each_wsgi_server(tmp_path, command):
    with monitored(tmp_path, *command) as server:
        assert ask(server, "/alice/linger", "r")[0] == 200
        assert "in view (frameworks.py:" in why(kept("r", tmp_path))
        assert server.stop() == 0
    assert "ge_prof" not in server.log.read_text().replace("ge_prof/", "")


def test_a_greenlet_that_never_yields_is_the_cause_for_those_behind_it(tmp_path):
    (tmp_path / "app.py").write_text(
        "import flask, time\n"
        "app = flask.Flask('app')\n"
        "def crunch(until):\n"
        "    while time.monotonic() < until: pass\n"
        "app.get('/hog', endpoint='hog')(lambda: crunch(time.monotonic() + 0.8) or '')\n"
        "app.get('/<float:seconds>')(lambda seconds: time.sleep(seconds) or '')\n"
    )
    with monitored(tmp_path, *GUNICORN, "app:app", "--worker-class=gevent") as server:
        assert {ask(server, "/0.0")[0] for _ in range(4)} == {200}
        waiting = [send(server, "/0.15", "victim"), send(server, "/1.6", "bystander")]
        time.sleep(0.05)
        list(map(receive, [send(server, "/hog", "hog"), *waiting]))
        assert "held the event loop for" in why(kept("victim", tmp_path))
        assert "in crunch (app.py:4)" in why(kept("victim", tmp_path)) + why(kept("hog", tmp_path))
        assert "event loop" not in why(kept("bystander", tmp_path))


IN_C = r"""
#include <ge_prof.h>
#include <pthread.h>
#include <time.h>
#include <unistd.h>
static void *compute(void *request)
{
    ge_prof_request_adopt(*(uint64_t *)request);
    for (clock_t began = clock(); clock() - began < CLOCKS_PER_SEC / 2;)
        continue;
    return NULL;
}
int main(void)
{
    pthread_t worker;
    ge_prof_init_with(NULL, "{\"profiler\": {\"output\": \"prof\"}}", "{\"monitor\": true}");
    uint64_t request = ge_prof_request_begin("/a", "slept");
    usleep(400000);
    ge_prof_request_end(request, 0, NULL);
    request = ge_prof_request_begin("/b", "ran");
    ge_prof_request_adopt(0);
    pthread_create(&worker, NULL, compute, &request);
    pthread_join(worker, NULL);
    ge_prof_request_end(request, 0, NULL);
    ge_prof_deinit();
}
"""


def test_a_c_server_has_the_states_of_the_thread_that_is_on_the_request(tmp_path):
    (tmp_path / "server.c").write_text(IN_C)
    library = ge_prof.library_path()
    flags = [
        f"-I{ge_prof.get_include()}",
        library,
        f"-Wl,-rpath,{Path(library).parent}",
        "-pthread",
    ]
    subprocess.run(["cc", "server.c", *flags], cwd=tmp_path, check=True)
    subprocess.run(["./a.out"], cwd=tmp_path, check=True, capture_output=True)
    states = {
        x["id"]: [part["state"] for part in x["parts"] if "state" in part] for x in slow(tmp_path)
    }
    assert (states["slept"][0], states["ran"]) == ("waited", ["ran"])


@pytest.mark.isolated
def test_taking_a_stack_keeps_no_variable_alive_past_its_function():
    from ge_prof._in_process.stacks.answers import _Moment

    def work():
        variable = threading.Event()
        return weakref.ref(variable), _Moment({threading.get_ident()})

    variable, moment = work()
    assert variable() is None
    assert work.__code__ in [code for code, *_ in moment._stack_on(threading.get_ident())]
