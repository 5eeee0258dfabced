"""Which work is kept, to which minute it belongs, and what is known of it."""

import json
import time
import wsgiref.util
from pathlib import Path

import pytest

import ge_prof
from ge_prof._in_process._fast import note_wait
from ge_prof.analysis import read
from ge_prof.analysis._output.summary import summarise
from ge_prof.cli._views.words import why
from helpers import OFF, wait_until
from monitored import pretend, served, slow, totals

isolated = pytest.mark.isolated


@isolated
def test_executions_outside_requests_are_kept_after_a_health_check():
    with ge_prof.profiling(OFF, monitor=True):
        with ge_prof.request("/health"), ge_prof.execute(2):
            pass
        with ge_prof.execute(1):
            time.sleep(0.05)
        with ge_prof.execute(1) as run:
            run.code = 507011
    listed = sorted((x["route"], x["result"]) for x in slow())
    assert listed == [("/health", "ok"), ("1", "failed"), ("1", "ok")]


@isolated
def test_a_common_failure_hides_no_rare_one_and_the_rest_are_counted():
    with ge_prof.profiling(OFF, monitor=True):
        for seconds in (5, 6, 7):
            pretend("/a", seconds)
        for error in ["ValueError"] * 3 + ["MemoryError"] + ["ValueError"] * 97:
            pretend("/a", 0.001, error)
        pretend("/a", 9, "ValueError")
    failed = [x for x in slow() if x["result"] == "failed"]
    assert sorted(x["error"] for x in failed) == ["MemoryError"] + ["ValueError"] * 4
    assert [why(x) for x in failed if x["left_out"]] == [
        "failed: ValueError; 97 more like it that minute were left out"
    ]
    assert {x["error"] for x in slow(most=2)} >= {"ValueError", "MemoryError"}


@isolated
def test_usually_is_what_was_usual_before():
    with ge_prof.profiling(OFF, monitor=True):
        for _ in range(10):
            pretend("/a", 0.1)
        pretend("/a", 9, name="first of the trouble")
        for _ in range(100):
            pretend("/a", 5)
    assert slow()[0]["id"] == "first of the trouble"
    assert slow()[0]["usual_ns"] == pytest.approx(1e8, rel=0.03)


@isolated
def test_a_new_workers_first_request_is_compared_with_the_worker_before():
    with ge_prof.profiling(OFF, monitor=True):
        pretend("/a", 3, name="old")
    with ge_prof.profiling(OFF, monitor=True), ge_prof.request("/a", id="new"):
        pass
    usual = {x["id"]: x["usual_ns"] for x in slow()}
    assert usual == {"old": None, "new": pytest.approx(3e9, rel=0.03)}


def serve_beside_a_long_stream():
    ge_prof.init(OFF, monitor=True)
    began = time.time_ns()
    for _ in range(100):
        pretend("/quick", 0.001)
    pretend("/stream", 600)
    ge_prof.deinit()
    return began


def test_work_belongs_to_the_minute_in_which_it_ends(isolated, cli, tmp_path):
    began = isolated(serve_beside_a_long_stream)
    seconds = max((time.time_ns() - began) / 1e9, 1)
    rates = {
        x["name"]: x["rate"] for x in json.loads(cli("top", "prof", "--json").stdout)["served"]
    }
    assert rates["/quick"] >= 100 / seconds
    assert summarise(read(tmp_path, until=began - 120 * 10**9))["served"] == []


@isolated
@pytest.mark.parametrize("given", [None, "r1"])
def test_a_request_keeps_its_trace_and_its_parent_span(given):
    import flask

    trace, parent = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
    ge_prof.instrument()
    app = flask.Flask("app")
    app.get("/")(lambda: "ok")
    wsgiref.util.setup_testing_defaults(environ := {"HTTP_TRACEPARENT": f"00-{trace}-{parent}-01"})
    with ge_prof.profiling(OFF, monitor=True):
        for more in ({"HTTP_X_REQUEST_ID": given} if given else {}, {"HTTP_TRACEPARENT": "junk"}):
            app(environ | more, lambda *_: None).close()
    found = {(x["id"] == (given or trace), x["trace_id"], x["parent_span_id"]) for x in slow()}
    assert found == {(True, trace, parent), (False, None, None)}


@isolated
def test_a_kept_request_has_its_parts_however_much_work_follows():
    with ge_prof.profiling(OFF, monitor=True):
        with ge_prof.request("/slow"), ge_prof.range("decode"):
            time.sleep(0.03)
        began = time.time_ns()
        wait_until(lambda: any(one["time_ns"] > began for one in totals()))
        for _ in range(3000):
            for seconds in (0.0001, 0.002, 0.02):
                note_wait(0, seconds)
    assert slow()[0]["parts"][0]["name"] == "decode"


@isolated
def test_past_twelve_kinds_those_left_out_are_not_said_to_be_alike():
    with ge_prof.profiling(OFF, monitor=True):
        for seconds in (5, 6, 7):
            pretend("/a", seconds)
        for number in range(20):
            pretend("/a", 0, f"E{number}")
    assert [why(x) for x in slow() if x["left_out"]] == [
        "failed: E13; 6 more of several kinds that minute were left out"
    ]


@isolated
def test_a_change_of_folder_loses_no_count_and_reports_no_hang():
    def write(output):
        Path("acl.json").write_text(json.dumps({"profiler": {"switch": "off", "output": output}}))

    write("prof/0")
    ge_prof.init("acl.json", monitor=True, watch=True)
    sent = 0
    with ge_prof.request("/long"):
        for number in range(1, 3):
            write(f"prof/{number}")
            while not any(Path(f"prof/{number}").glob("*.totals")):
                for _ in range(1000):
                    pretend("/a", 0)
                sent += 1000
    ge_prof.deinit()
    assert served() == {"/a": (sent, 0), "/long": (1, 0)}
    assert {x["result"] for x in slow()} == {"ok"}
