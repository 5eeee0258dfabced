"""One-line adapters for ASGI apps and gunicorn."""

from __future__ import annotations

import contextlib
import os
from collections.abc import AsyncIterator, Callable

import ge_prof
from ge_prof._in_process.process import end_for_exit, end_without_waiting

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, TypeVar

    from ge_prof._in_process.session import Config

    Lifespan = Callable[[Any], contextlib.AbstractAsyncContextManager[Any]]
    Module = TypeVar("Module")
    Hook = Callable[[Any, Any], None]


class _profiling_until_shutdown(ge_prof.profiling):
    _end = staticmethod(end_without_waiting)


def lifespan(config: Config = None, inner: Lifespan | None = None, **options: Any) -> Lifespan:
    """`FastAPI(lifespan=ge_prof.hooks.lifespan("acl.json"))`, for any Starlette-like app.

    It instruments the loaders now, and each worker profiles from its start-up to its shutdown.
    `inner` is the app's own lifespan, which runs inside that. The options are `init`'s.
    """
    ge_prof.instrument()

    @contextlib.asynccontextmanager
    async def profiled(app: Any) -> AsyncIterator[Any]:
        with _profiling_until_shutdown(config, **options):
            async with contextlib.AsyncExitStack() as stack:
                yield await stack.enter_async_context(inner(app)) if inner else None

    return profiled


def gunicorn(config: Config = None, **options: Any) -> tuple[Hook, Hook]:
    """`post_fork, worker_exit = ge_prof.hooks.gunicorn("acl.json")`, in gunicorn.conf.py.

    It instruments the loaders now, and each worker profiles from its fork to its exit. The master
    never does. The options are `init`'s.
    """
    ge_prof.instrument()
    if isinstance(config, (str, os.PathLike)):
        config = os.path.abspath(config)  # gunicorn may change folder before it forks

    def post_fork(server: object, worker: object) -> None:
        ge_prof.init(config, **options)

    def worker_exit(server: object, worker: object) -> None:
        end_for_exit()

    return post_fork, worker_exit


def torch_model(module: Module, name: str | None = None) -> Module:
    """`model = ge_prof.hooks.torch_model(model, "ranker")`: each call of it is then an execution.

    It is reported as loaded now; or inside a `model_load` block, as that load.
    """
    from ge_prof.hooks._loaders.reporting import reported
    from ge_prof.hooks._loaders.torch import follow

    if not hasattr(module, "_call_impl"):
        raise TypeError(f"torch_model takes a torch.nn.Module, not {type(module).__name__}")
    with reported(ge_prof.model_load(name=name or type(module).__name__)) as load:
        follow(module, load)
    return module
