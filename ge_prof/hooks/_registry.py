"""Which module of ours patches each of others'."""

# To add a loader or a server, add its line and its file, which has `patch(module, patches)`.
_UVICORN = ("h11_impl", "httptools_impl", "zttp_impl", "zttp_h2_impl")
_MODULES = {
    "_loaders.pyacl": ["acl"],
    "_loaders.ais_bench": ["aclruntime", "ais_bench.infer.interface"],
    "_loaders.onnxruntime": ["onnxruntime"],
    "_loaders.mindspore_lite": ["mindspore_lite"],
    "_loaders.torch": ["transformers.modeling_utils", "torch._dynamo.eval_frame"],
    "_loaders.torch_npu": ["torch_npu.npu"],
    "_servers.aiohttp": [f"aiohttp.web_{x}" for x in ("protocol", "response", "urldispatcher")],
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
    "_servers.sanic": [
        f"sanic.{x}" for x in ("server.protocols.http_protocol", "asgi", "handlers", "response")
    ],
    "_servers.starlette": [
        "fastapi.routing",
        *(f"starlette.{x}" for x in ("applications", "middleware.base", "routing", "responses")),
    ],
    "_servers.tornado": ["tornado.web", "tornado.routing", "tornado.wsgi"],
    "_servers.uvicorn": ["uvicorn.server"],
    "_servers.vllm": ["vllm.v1.engine.output_processor"],
    "_servers.vllm_engine": [
        "vllm.v1.engine.core",
        "vllm.worker.worker_base",
        "vllm.v1.worker.worker_base",
    ],
}
HOOKS = {name: f"ge_prof.hooks.{ours}" for ours, theirs in _MODULES.items() for name in theirs}
