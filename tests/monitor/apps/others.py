"""The same three routes on Flask, on plain WSGI and on plain ASGI."""

import asyncio
import time

import flask

import acl

acl.init(), acl.rt.set_device(0)
MODEL, _ = acl.mdl.load_from_file("decoder.om")
app = flask.Flask(__name__)


def words():
    for _ in range(2):
        time.sleep(0.1)
        acl.mdl.execute(MODEL, 0, 0)
        yield b"word"


@app.get("/<user>/ok")
def ok(user):
    return user


@app.get("/<user>/stream")
def stream(user):
    return words()


@app.get("/<user>/fail")
def fail(user):
    raise KeyError(user)


def wsgi(environ, start_response):
    user, route = environ["PATH_INFO"].split("/")[1:]
    body = {"ok": lambda user: [user.encode()], "stream": stream, "fail": fail}[route](user)
    start_response("200 OK", [])
    return body


async def asgi(scope, receive, send):
    if scope["type"] == "http":
        body = iter(wsgi({"PATH_INFO": scope["path"]}, lambda *_: None))
        await send({"type": "http.response.start", "status": 200})
        while part := await asyncio.to_thread(next, body, None):
            await send({"type": "http.response.body", "body": part, "more_body": True})
        await send({"type": "http.response.body"})
