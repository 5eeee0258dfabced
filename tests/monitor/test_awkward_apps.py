"""Requests that pass through bridges, call other apps, or end in unusual ways."""

import asyncio
import contextlib
import http.client
import socket
import sys

import pytest

import ge_prof
from helpers import OFF, wait_until
from monitored import served
from served_apps import APPS, GUNICORN, UVICORN, ask, call_asgi, monitored, receive, send

OWN = [sys.executable, APPS / "frameworks.py"]


def counted(folder, count):
    wait_until(lambda: sum(total for total, _ in served(folder).values()) >= count)
    return served(folder)


@pytest.mark.parametrize(
    "command", [[*OWN, "sanic", "{fd}"], [*UVICORN, "--factory", "frameworks:sanic_app"]]
)
def test_a_stream_of_sanics_that_breaks_has_failed(tmp_path, command):
    with monitored(tmp_path, *command) as server:
        with contextlib.suppress(http.client.HTTPException):
            ask(server, "/breaks/in/stream")
        assert counted(tmp_path, 1) == {"GET /breaks/in/stream": (1, 1)}


def test_tornados_long_polls_and_its_bridge(tmp_path):
    with monitored(tmp_path, *OWN, "tornado", "{fd}") as server:
        polling = send(server, "/long/poll/wait")
        assert (ask(server, "/long/poll/tell")[0], receive(polling)[0]) == (500, 200)
        assert [ask(server, f"/bridge/to/{x}")[0] for x in ("flask", "raw")] == [404, 503]
        assert counted(tmp_path, 4) == {
            "GET /long/poll/wait": (1, 0),
            "GET /long/poll/tell": (1, 1),
            "(no route)": (2, 1),
        }


def test_a_client_that_leaves_a_chunked_upload_is_no_failure(tmp_path):
    with monitored(tmp_path, *GUNICORN, "frameworks:flask_app()") as server:
        with socket.create_connection(("127.0.0.1", server.port)) as client:
            client.sendall(
                b"POST /up HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n9\r\nab"
            )
        assert counted(tmp_path, 1) == {"POST /up": (1, 0)}


@pytest.mark.isolated
def test_a_bridge_that_is_a_route_counts_once():
    ge_prof.instrument()
    import flask
    from asgiref.wsgi import WsgiToAsgi
    from starlette import applications, routing

    inner = flask.Flask("inner")
    inner.get("/<name>")(lambda name: name)
    app = applications.Starlette(routes=[routing.Route("/{rest:path}", WsgiToAsgi(inner))])
    with ge_prof.profiling(OFF, monitor=True):
        asyncio.run(call_asgi(app, "/det"))
    assert served() == {"GET /<name>": (1, 0)}


@pytest.mark.isolated
def test_a_middlewares_call_to_another_app_is_another_request():
    ge_prof.instrument()
    import fastapi

    app, auth = fastapi.FastAPI(), fastapi.FastAPI()
    app.get("/infer")(lambda: 1), auth.get("/check")(lambda: 1)

    @app.middleware("http")
    async def check(request, go_on):
        await call_asgi(auth, "/check", server=("auth", 80))
        return await go_on(request)

    with ge_prof.profiling(OFF, monitor=True):
        asyncio.run(call_asgi(app, "/infer"))
    assert served() == {"GET /infer": (1, 0), "GET /check": (1, 0)}


@pytest.mark.isolated
@pytest.mark.skipif(sys.version_info < (3, 11), reason="a task cannot tell who cancelled it")
def test_a_cancellation_fails_a_request_unless_it_is_the_servers():
    ge_prof.instrument()
    import fastapi

    app = fastapi.FastAPI()

    @app.get("/batcher/died")
    async def died():
        (answer := asyncio.Future()).cancel()
        await answer

    @app.get("/client/left")
    async def left():
        asyncio.current_task().cancel()
        await asyncio.sleep(1)

    with ge_prof.profiling(OFF, monitor=True):
        for path in ("/batcher/died", "/client/left"):
            with pytest.raises(asyncio.CancelledError):
                asyncio.run(call_asgi(app, path))
    assert served() == {"GET /batcher/died": (1, 1), "GET /client/left": (1, 0)}
