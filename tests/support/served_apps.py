"""Commands that serve the apps in tests/monitor/apps, and a client for them."""

import asyncio
import contextlib
import json
import sys
from pathlib import Path

from helpers import LOADERS, OFF
from isolation import environment
from live_server import start

APPS = Path(__file__).parents[1] / "monitor/apps"
GE_PROF = [sys.executable, "-m", "ge_prof"]
RUN = [*GE_PROF, "run", "--config", "acl.json", "--"]
GUNICORN = [sys.executable, "-m", "gunicorn", "--bind=fd://{fd}"]
UVICORN = [sys.executable, "-m", "uvicorn", "--fd={fd}"]
UWSGI = [Path(sys.executable).with_name("uwsgi"), "--http-socket=fd://{fd}", "-H", sys.prefix]
ENV = environment({"PYTHONPATH": f"{LOADERS}:{APPS}"})


def monitored(folder, *command, **options):
    """The command, under `ge-prof run` with the monitor on."""
    (folder / "acl.json").write_text(json.dumps(OFF | {"ge_prof": {"monitor": True} | options}))
    return start(folder, [*RUN, *command], ENV)


def send(server, path, name=None):
    """A connection on which that request has been sent."""
    connection = server.connect()
    connection.request("GET", path, headers={"X-Request-ID": name} if name else {})
    return connection


def receive(connection):
    with contextlib.closing(connection):
        response = connection.getresponse()
        return response.status, response.read()


def ask(server, path, name=None):
    return receive(send(server, path, name))


async def call_asgi(app, path="/", **more):
    """With no server. Returns the types of what the app sends, and its scope afterwards."""
    scope = {"type": "http", "method": "GET", "path": path, "headers": [], "query_string": b""}
    scope |= {"http_version": "1.1"} | more
    sent, coming = [], asyncio.Queue()
    coming.put_nowait({"type": "http.request"})

    async def send(message):
        sent.append(message["type"])

    await app(scope, coming.get, send)
    return sent, scope
