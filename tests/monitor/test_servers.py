"""Requests on other real servers, and a real Prometheus."""

import contextlib
import json
import sys
import time
import wsgiref.util

import pytest

import ge_prof
from helpers import OFF, ON, counts, wait_until
from live_server import start
from monitored import parse_metrics, served, slow
from om_files import write_om
from prometheus import scraping
from served_apps import ENV, GUNICORN, RUN, ask


@pytest.fixture
def folder(tmp_path):
    write_om(tmp_path / "decoder.om")
    (tmp_path / "acl.json").write_text(json.dumps(ON | {"ge_prof": {"monitor": True}}))
    return tmp_path


def get(server, route):
    return ask(server, f"/alice/{route}", route)[0]


@pytest.mark.parametrize(
    "command",
    [
        [*RUN, *GUNICORN, "others:app", "--worker-class=gevent"],
        [*RUN, *GUNICORN, "others:wsgi", "--threads=2", "--preload"],
        [*RUN, sys.executable, "-m", "uvicorn", "others:asgi", "--fd={fd}"],
        [*GUNICORN, "others:app", "--config=hook.py"],
    ],
    ids=["flask on gevent", "plain wsgi", "plain asgi", "flask with the one-line hook"],
)
def test_requests_with_their_routes_streams_and_failures(folder, command):
    hook = 'import ge_prof.hooks\npost_fork, worker_exit = ge_prof.hooks.gunicorn("acl.json")'
    (folder / "hook.py").write_text(hook)
    with start(folder, command, ENV) as server:
        assert [get(server, route) for route in ("ok", "stream", "fail")] == [200, 200, 500]
        server.stop()
    kept = {request["id"]: request for request in slow(folder)}
    results = {name: (request["result"], request["error"]) for name, request in kept.items()}
    assert results == {"ok": ("ok", None), "stream": ("ok", None), "fail": ("failed", "KeyError")}
    (runs,) = (part for part in kept["stream"]["parts"] if part["name"] == "decoder")
    assert (kept["stream"]["duration_ns"] >= 2e8, runs["whose"], runs["count"]) == (True, "own", 2)
    routes = {f"GET /<user>/{name}": 1 for name in kept}
    assert counts(folder) == (routes if "others:app" in command else {"(no route)": 3})


@pytest.mark.isolated
def test_a_request_block_names_the_hooked_request_around_it():
    ge_prof.instrument()
    import flask

    app = flask.Flask("app")
    app.route("/<model>")(ge_prof.request("/infer", id="mine")(lambda model: "ok"))
    assert app.test_client().get("/det").text == "ok"  # before init
    with ge_prof.profiling(OFF, monitor=True):
        assert app.test_client().get("/det").text == "ok"
    assert (served(), slow()[0]["id"]) == ({"/infer": (1, 0)}, "mine")


@pytest.mark.isolated
def test_an_exception_that_the_app_catches_does_not_end_the_hooked_request():
    ge_prof.instrument()
    import flask

    def view():
        with contextlib.suppress(KeyError), ge_prof.request("/infer"):
            raise KeyError
        return "ok"

    app = flask.Flask("app")
    app.route("/")(view)
    with ge_prof.profiling(OFF, monitor=True):
        assert app.test_client().get("/").text == "ok"
    assert served() == {"/infer": (1, 0)}


@pytest.mark.isolated
def test_a_file_lasts_until_the_server_has_sent_it():
    ge_prof.instrument()
    import flask

    app, environ = flask.Flask("app"), {"wsgi.file_wrapper": wsgiref.util.FileWrapper}
    app.route("/")(lambda: flask.send_file(__file__))
    wsgiref.util.setup_testing_defaults(environ)
    with ge_prof.profiling(OFF, monitor=True):
        body = app(environ, lambda *_: None)
        time.sleep(0.1)
        body.close()
    assert type(body) is wsgiref.util.FileWrapper and body.filelike.closed
    assert slow()[0]["duration_ns"] >= 1e8


def test_prometheus_sees_four_recycled_workers_as_one(folder, cli):
    failing = "import acl, os\nacl.mdl.load_from_file('missing.om')\nfrom others import app"
    (folder / "site_app.py").write_text(failing)
    command = [*RUN, *GUNICORN, "site_app:app", "--workers=4", "--preload", "--max-requests=10"]
    with start(folder, command, ENV) as server, scraping(folder) as query:
        count = 'ge_prof_request_duration_seconds_count{route="GET /<user>/ok"}'
        for total in (30, 60):
            for route in ["ok"] * 30 + ["fail"]:
                get(server, route)
            wait_until(lambda: query(count) == [total], 60)  # noqa: B023
        wait_until(lambda: query("sum(ge_prof_request_failures_total)") == [2])
        assert query(f"resets({count}[5m])") == [0]
        assert query("ge_prof_model_load_failures_total") == [1]
        median = 'histogram_quantile(0.5, ge_prof_request_duration_seconds_bucket{route=~".*ok"})'
        assert 0 < query(median)[0] < 10
    assert len(list(folder.glob("prof/*.totals"))) > 5
    printed = parse_metrics(cli("metrics", "prof").stdout)
    assert printed["ge_prof_request_duration_seconds_count", "GET /<user>/ok"] == 60
