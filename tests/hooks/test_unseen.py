"""The host cannot tell that it is hooked."""

import asyncio
import importlib
import inspect
import os
import pickle
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import ge_prof
from ge_prof.hooks._registry import HOOKS
from helpers import OFF, threads, wait_until
from isolation import in_fork
from monitored import served, slow
from served_apps import GUNICORN, UWSGI, ask, call_asgi, monitored

isolated = pytest.mark.isolated
LOADERS = ("acl", "ais_bench", "onnxruntime", "mindspore", "torch", "transformers", "vllm")


def functions(modules):
    # isinstance would wake Django's lazy settings.
    classes = [x for module in modules for x in vars(module).values() if issubclass(type(x), type)]
    return {
        (owner, name): value
        for owner in modules + classes
        for name, value in vars(owner).items()
        if type(value).__name__.endswith(("function", "method"))
    }


def kind(function):
    tests = (inspect.iscoroutinefunction, inspect.isgeneratorfunction, inspect.isasyncgenfunction)
    return [test(function) for test in tests], function.__name__, inspect.signature(function)


@isolated
def test_patched_functions_keep_their_kind_and_all_are_put_back():
    names = [
        x for x in HOOKS if not x.startswith(LOADERS) and "zttp" not in x and "httptools" not in x
    ]
    modules = list(map(importlib.import_module, [*names, "grpc.aio", "anyio.to_thread", "os"]))
    before, finders = functions(modules), sys.meta_path[:]
    ge_prof.instrument()
    ge_prof.init(OFF, monitor=True)
    patched = {key: new for key, new in functions(modules).items() if new is not before.get(key)}
    assert len(patched) > 30
    for (owner, name), new in patched.items():
        assert kind(new) == kind(new.__wrapped__), (owner, name)
    ge_prof.uninstrument()
    ge_prof.deinit()
    assert (functions(modules), sys.meta_path) == (before, finders)


@isolated
@pytest.mark.parametrize("options", [{}, {"monitor": True}])
def test_init_patches_only_if_something_is_on_and_deinit_undoes_it(options):
    def state():
        return os.setuid, ThreadPoolExecutor.submit, sys.meta_path[:]

    before = state()
    ge_prof.init(OFF if options else {}, **options)
    assert (state() == before) == (not options)
    ge_prof.deinit()
    assert state() == before


@isolated
def test_a_scope_gains_nothing_and_an_early_hint_is_no_failure():
    from starlette import applications, routing

    class Hinting:
        async def __call__(self, scope, receive, send):
            await send({"type": "http.response.early_hint", "links": []})
            await send({"type": "http.response.push", "path": "/a", "headers": []})
            await send({"type": "http.response.start", "status": 200})
            await send({"type": "http.response.body"})

    app = applications.Starlette(routes=[routing.Route("/", Hinting())])
    plain = asyncio.run(call_asgi(app))
    ge_prof.instrument()
    with ge_prof.profiling(OFF, monitor=True):
        sent, scope = asyncio.run(call_asgi(app))
    assert (sent, scope.keys(), served()) == (plain[0], plain[1].keys(), {"GET /": (1, 0)})
    assert pickle.dumps({key: scope[key] for key in ("headers", "path", "path_params")})


@isolated
def test_a_middleware_that_blocks_the_loop_is_named():
    ge_prof.instrument()
    import fastapi

    app = fastapi.FastAPI()
    app.get("/")(lambda: "ok")

    @app.middleware("http")
    async def blocking(request, go_on):
        time.sleep(0.2)
        return await go_on(request)

    with ge_prof.profiling(OFF, monitor=True):
        asyncio.run(call_asgi(app))
    assert (slow()[0]["parts"][0]["kind"], slow()[0]["parts"][0]["whose"]) == ("event_loop", "own")


@isolated
def test_a_mounted_flask_app_has_its_prefix_but_never_one_from_a_client():
    ge_prof.instrument()
    import flask
    from werkzeug.middleware.dispatcher import DispatcherMiddleware
    from werkzeug.test import Client

    app, keys = flask.Flask("app"), []
    app.get("/<name>")(lambda name: keys.append(set(flask.request.environ)) or "ok")
    client = Client(DispatcherMiddleware(app, {"/v1": app}))
    client.get("/v1/det")
    with ge_prof.profiling(OFF, monitor=True):
        assert client.get("/v1/det").text == "ok"
        assert client.get("/det", base_url="http://localhost/alice").text == "ok"
    assert (served(), keys[1]) == ({"GET /v1/<name>": (1, 0), "GET /<name>": (1, 0)}, keys[0])


def test_gunicorns_hooks_find_the_app_itself(tmp_path):
    (tmp_path / "hooks.py").write_text("def post_worker_init(w):\n    w.wsgi.app_context()")
    with monitored(tmp_path, *GUNICORN, "frameworks:flask_app()", "--config=hooks.py") as server:
        assert ask(server, "/alice/ok") == (200, b"alice")


FILE_APP = r"""
import flask, re
app = flask.Flask("app")
app.get("/file", endpoint="file")(lambda: flask.send_file(app.root_path + "/big"))
app.get("/read")(lambda: re.search(r"syscr: (\d+)", open("/proc/self/io").read())[1])
"""


def test_uwsgi_sends_a_file_without_python_reading_it(tmp_path):
    (tmp_path / "app.py").write_text(FILE_APP)
    (tmp_path / "big").write_bytes(b"line\n" * 2_000_000)
    with monitored(tmp_path, *UWSGI, "--module=app:app", "--enable-threads") as server:
        ask(server, "/file")
        before, size = int(ask(server, "/read")[1]), len(ask(server, "/file")[1])
        reads = int(ask(server, "/read")[1]) - before
        assert (size, reads < 500, served(tmp_path)["GET /file"]) == (10**7, True, (2, 0))


@isolated
def test_a_forked_child_has_no_thread_until_it_has_work():
    def child():
        assert threads() == 1
        with ge_prof.request("/infer"):
            wait_until(lambda: threads() == 2)
        ge_prof.deinit()

    with ge_prof.profiling(OFF, monitor=True):
        in_fork(child)
    assert served() == {"/infer": (1, 0)}


ON_A_FROZEN_DISK = """
import flask
app = flask.Flask("app")
app.get("/")(lambda: "ok")
open("frozen", "w").close()
print(app.test_client().get("/").text)
"""


def test_a_frozen_disk_holds_up_neither_the_first_request_nor_the_exit(cli, preload, tmp_path):
    Path(tmp_path, "acl.json").write_text(
        '{"profiler": {"output": "prof"}, "ge_prof": {"monitor": true}}'
    )
    command = ["run", "--config", "acl.json", "--", "timeout", "30", sys.executable, "-c"]
    done = cli(*command, ON_A_FROZEN_DISK, env={"LD_PRELOAD": preload("frozen_disk")})
    assert (done.returncode, done.stdout) == (0, "ok\n")
