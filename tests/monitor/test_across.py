"""A request's work in other processes, the batches that serve it, and its stream."""

import contextlib
import contextvars
import multiprocessing
import os
import signal
import time

import pytest

import ge_prof
from ge_prof._in_process._fast import request_chunk
from ge_prof._in_process.current import current
from ge_prof.analysis._output.requests.causes import parts_of
from ge_prof.cli._views.words import how_long, why
from helpers import OFF, report
from monitored import kept, metrics, served, slow

isolated = pytest.mark.isolated


@contextlib.contextmanager
def worker(work):
    """Gives a function that has another process call `work`, and waits for it."""
    ours, theirs = multiprocessing.Pipe()
    if not (pid := os.fork()):
        ours.close()
        with contextlib.suppress(EOFError), ge_prof.profiling(OFF, monitor=True):
            ge_prof.report_model_load(1, "det")
            while True:
                theirs.send(work(*theirs.recv()))
        os._exit(0)
    theirs.close()
    with ge_prof.profiling(OFF, monitor=True), ours:
        yield lambda *job: (ours.send(job), ours.recv()), pid
    os.waitpid(pid, 0)


def run_batch(ids, seconds):
    with ge_prof.execute(1, requests=ids):
        time.sleep(seconds)


@isolated
def test_a_batch_elsewhere_is_a_part_of_its_requests_and_of_no_others():
    ids = ["a", 7, "é" * 50, "b", "c"]
    with worker(run_batch) as (call, pid):
        for _ in range(5):
            call(["warm"], 0)
        for number, name in enumerate(ids):
            with ge_prof.request(f"/{number}", name):
                call(["x", name], 0.2 - 0.02 * number)
        with ge_prof.request("/bystander", "bystander"):
            call(["x"], 0.25)
    requests = {x["route"]: x for x in slow()}
    for number in range(len(ids)):
        assert why(requests[f"/{number}"]).startswith(f"in pid {pid}: det ran ")
    assert requests["/bystander"]["cause"] != "execution"
    assert [
        x["duration_ns"] > 0.25e9 for x in slow() if x["duration_ns"] > 1e8 and not x["id"]
    ] == [True]
    assert served()["det"] == (11, 0)


@isolated
def test_a_batch_in_its_own_process_is_its_own_however_ordinary():
    with ge_prof.profiling(OFF, monitor=True):
        ge_prof.report_model_load(1, "det")
        with ge_prof.request("/a", "a"):
            run_batch(["b"], 0.01), contextvars.Context().run(run_batch, ("b", "a"), 0.05)
    (own,) = (x for x in kept("a")["parts"] if x["kind"] == "execution" and x["whose"] == "own")
    assert own["count"] == 1 and own["duration_ns"] >= 0.045e9


def test_one_id_in_place_of_a_list_is_refused():
    with pytest.raises(TypeError, match="a list of ids"):
        ge_prof.execute(1, requests="abc")


def predict(name, seconds):
    with ge_prof.request("/predict", name):
        if seconds is None:
            with ge_prof.execute(1):
                os.kill(os.getpid(), signal.SIGKILL)
        time.sleep(seconds)


@isolated
def test_a_request_with_the_same_id_in_a_worker_counts_once_and_gives_its_line():
    with worker(predict) as (call, pid):
        for name, seconds in [*((f"r{n}", 0) for n in range(9)), ("slow", 0.4)]:
            with ge_prof.request("/predict", name):
                call(name, seconds)
        call("its own", 0)
    assert served() == {"/predict": (11, 0)}
    assert metrics()["ge_prof_request_duration_seconds_count", "/predict"] == 11
    assert why(kept("slow")).startswith(f"in pid {pid}: waited ")
    assert "in predict (test_across.py" in why(kept("slow"))


@isolated
def test_a_worker_that_dies_is_named_and_a_retry_counts_for_itself():
    with worker(predict) as (call, pid):
        with contextlib.suppress(EOFError), ge_prof.request("/front", "a"):
            call("a", None)
        assert served() == {"/front": (1, 1), "det": (1, 1)}
        assert f"failed: EOFError; pid {pid} died on it, in det" in why(kept("a"))
    with worker(predict) as (call, pid):
        with contextlib.suppress(EOFError):
            call("b", None)
        os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
        predict("b", 0)
    assert served()["/predict"] == (2, 1)


@isolated
def test_a_retry_on_a_sibling_is_a_request_of_its_own():
    with worker(predict) as (call, _):
        call("earlier", 0)
        with ge_prof.request("/predict", "a"):
            call("a", 0.2)
    assert served() == {"/predict": (3, 0)}
    assert not any("pid" in part for request in slow() for part in request["parts"])


def test_short_stalls_throughout_a_streams_wait_do_not_fill_it():
    stalls = {"kind": "gc", "whose": "own", "at_ns": 0, "for_ns": 1000, "busy_ns": 100, "count": 9}
    run = {"kind": "range", "whose": "own", "text": "fetch", "at_ns": 0, "for_ns": 800}
    work = {"kind": "request", "duration_ns": 1000, "result": "ok", "spans": [stalls, run]}
    assert parts_of(work | {"stream": {"first_ns": 800, "pause_ns": 0}}, str)[0]["name"] == "fetch"


def stream(name, *pauses):
    with ge_prof.request("/chat", name):
        for pause in pauses:
            time.sleep(pause), request_chunk(current.get(), 0)


@isolated
def test_long_answers_that_flowed_crowd_out_neither_a_late_one_nor_one_that_paused():
    with ge_prof.profiling(OFF, monitor=True):
        stream("late", 0.25, 0), stream("paused", 0, 0.2, 0)
        for number in range(4):
            stream(f"long-{number}", *[0.01] * 30)
    late, paused = slow(most=2)
    assert (late["id"], paused["id"]) == ("late", "paused")
    assert "first chunk" in how_long(late) and "a pause of" in how_long(paused)
    assert metrics()["ge_prof_first_chunk_seconds_count", "/chat"] == 6
    assert [x["name"] for x in report()["served"]] == ["/chat"]


@isolated
def test_a_stream_is_no_hang_while_it_flows():
    with ge_prof.profiling(OFF, monitor=True), ge_prof.request("/chat", "a"):
        time.sleep(0.6)
        assert [x["id"] for x in slow()] == ["a"]
        request_chunk(current.get(), 0)
        assert slow() == []
