"""Which module of ours patches each of others'."""

# To add a loader or a server, add its line and its file, which has `patch(module, patches)`.
_UVICORN = ("h11_impl", "httptools_impl", "zttp_impl", "zttp_h2_impl")
_MODULES = {
    "_loaders.pyacl": ["acl"],
    "_loaders.ais_bench": ["aclruntime", "ais_bench.infer.interface"],
    "_loaders.onnxruntime": ["onnxruntime"],
    "_servers.aiohttp": ["aiohttp.web_protocol", "aiohttp.web_urldispatcher"],
    "_servers.asgi": ["gunicorn.asgi.protocol", *(f"uvicorn.protocols.http.{x}" for x in _UVICORN)],
    "_servers.django": [f"django.core.handlers.{x}" for x in ("base", "exception", "wsgi", "asgi")],
    "_servers.flask": ["flask.app", "werkzeug.middleware.dispatcher"],
    "_servers.grpc": ["grpc"],
    "_servers.grpc_queue": ["grpc._server"],
    "_servers.gunicorn": [
        "gunicorn.http.wsgi",
        "gevent.pywsgi",
        *(f"gunicorn.workers.{x}" for x in ("sync", "gthread", "base_async")),
    ],
    "_servers.sanic": ["sanic.server.protocols.http_protocol", "sanic.asgi", "sanic.handlers"],
    "_servers.starlette": [
        "fastapi.routing",
        *(f"starlette.{x}" for x in ("applications", "middleware.base", "routing", "responses")),
    ],
    "_servers.tornado": ["tornado.web", "tornado.routing", "tornado.wsgi"],
    "_servers.uvicorn": ["uvicorn.server"],
}
HOOKS = {name: f"ge_prof.hooks.{ours}" for ours, theirs in _MODULES.items() for name in theirs}
