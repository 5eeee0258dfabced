"""Every framework and server gives the same counts for the same traffic."""

import sys
import time

import pytest

from helpers import wait_until
from monitored import kept as one_kept
from monitored import metrics, served, slow
from served_apps import APPS, GUNICORN, UVICORN, ask, monitored, send

OWN = [sys.executable, APPS / "frameworks.py"]
FACTORY = [*UVICORN, "--factory"]
ANGLES, BRACES = "/<user>/<route>", "/{user}/{route}"
# Its command, its route, and whether its handler runs on an event loop.
SERVERS = {
    "django wsgi": ([*GUNICORN, "frameworks:django_wsgi()"], ANGLES, False),
    "django asgi": ([*FACTORY, "frameworks:django_asgi"], ANGLES, True),
    "aiohttp": ([*OWN, "aiohttp", "{fd}"], BRACES, True),
    "tornado": ([*OWN, "tornado", "{fd}"], r"/(\w+)/(\w+)", True),
    "sanic": ([*OWN, "sanic", "{fd}"], "/<user:str>/<route:str>", True),
    "sanic asgi": ([*FACTORY, "frameworks:sanic_app"], "/<user:str>/<route:str>", True),
    "gunicorn asgi": ([*GUNICORN, "-k", "asgi", "frameworks:starlette_app()"], BRACES, True),
    "uvicorn": ([*FACTORY, "frameworks:starlette_app"], BRACES, True),
    "bridged flask": ([*FACTORY, "frameworks:bridged_flask"], ANGLES, False),
    "gevent's own": ([*OWN, "pywsgi", "{fd}"], ANGLES, False),
}


@pytest.mark.parametrize("name", SERVERS)
def test_routes_failures_stalls_and_a_client_that_leaves(tmp_path, name):
    command, template, is_on_a_loop = SERVERS[name]
    with monitored(tmp_path, *command) as server:
        routes = {"ok": 200, "refuse": 403, "busy": 503, "fail": 500, "block": 200}
        assert {route: ask(server, f"/alice/{route}", route)[0] for route in routes} == routes
        assert ask(server, "/alice")[0] == 404
        leaving = send(server, "/alice/linger", "linger")
        time.sleep(0.3)
        leaving.close()
        wait_until(lambda: count(tmp_path) == 7)
        assert served(tmp_path) == {f"GET {template}": (6, 2), "(no route)": (1, 0)}
        kept = {request["id"]: request for request in slow(tmp_path)}
        assert ask(server, "/a/long/flow", "flow") == (200, b"word" * 3)
        flow = one_kept("flow", tmp_path)
        counts = [
            n for key, n in metrics(tmp_path).items() if key[0].endswith("chunk_seconds_count")
        ]
    assert counts == [1] and not any(x["first_chunk_ns"] for x in kept.values())
    assert flow["first_chunk_ns"] >= 0.1e9 and flow["longest_pause_ns"] >= 0.29e9
    assert flow["first_chunk_ns"] + flow["longest_pause_ns"] <= flow["duration_ns"]
    assert (kept["fail"]["error"], kept["busy"]["error"]) == ("KeyError", "status 503")
    assert kept["linger"]["result"] == "ok"
    assert (kept["block"]["cause"] == "event_loop") == is_on_a_loop
    assert not any(b"alice" in path.read_bytes() for path in tmp_path.glob("prof/*"))


def count(folder):
    return sum(total for total, _ in served(folder).values())
