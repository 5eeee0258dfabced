"""Which module of ours patches each of others'."""

# To add a loader or a server, add its line and its file, which has `patch(module, patches)`.
HOOKS = {
    "acl": "ge_prof.hooks._loaders.pyacl",
    "aclruntime": "ge_prof.hooks._loaders.ais_bench",
    "ais_bench.infer.interface": "ge_prof.hooks._loaders.ais_bench",
    "onnxruntime": "ge_prof.hooks._loaders.onnxruntime",
    "uvicorn.server": "ge_prof.hooks._servers.uvicorn",
    "uvicorn.config": "ge_prof.hooks._servers.asgi",
    "starlette.applications": "ge_prof.hooks._servers.asgi",
    "starlette.routing": "ge_prof.hooks._servers.asgi",
    "starlette.responses": "ge_prof.hooks._servers.asgi",
    "fastapi.routing": "ge_prof.hooks._servers.asgi",
    "flask.app": "ge_prof.hooks._servers.wsgi",
    "gunicorn.workers.base": "ge_prof.hooks._servers.wsgi",
    "grpc": "ge_prof.hooks._servers.grpc",
}
