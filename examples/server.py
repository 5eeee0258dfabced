"""Serves each model in the folder $MODELS (default: models), and swaps one when its file changes.

    POST /infer/<name>    the input tensor's bytes in, the output tensor's bytes out
    POST /words           a text in, its words out; a bad one shows what `ge-prof slow` can find
    GET  /health          this worker's models, and what it is recording

docs/servers.md shows how to run it. It is profiled by `ge-prof run`; it imports ge_prof only for
its health page.
"""

from __future__ import annotations

import contextlib
import logging
import os
import re
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

from fastapi import FastAPI, HTTPException, Request, Response

import ge_prof
from backends import BACKEND, HAS_ACL, Model

FOLDER = Path(os.environ.get("MODELS", "models"))


class Served:
    """A model's file, and the newest version of it that loaded."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._tried: tuple[int, int] | None = None
        self._model: Model | None = None

    def current(self) -> Model | None:
        try:
            found = self._path.stat()
            if self._tried != (found.st_ino, found.st_mtime_ns):
                self._tried = found.st_ino, found.st_mtime_ns
                old, self._model = self._model, BACKEND(self._path)
                if old:
                    old.close()
        except Exception as error:
            logging.warning("cannot load %s: %s", self._path, error)
        return self._model


served = {path.stem: Served(path) for path in sorted(FOLDER.glob(f"*{BACKEND.suffix}"))}


def load_all() -> None:
    for model in served.values():
        model.current()


# Under --preload this runs once, in the master. ACL does not survive a fork, so it has to wait.
if not HAS_ACL:
    load_all()


@contextlib.asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[None]:
    print(f"Serving {len(served)} models on {'pyACL' if HAS_ACL else 'ONNX Runtime'}", flush=True)
    load_all()
    yield


app = FastAPI(lifespan=lifespan)


@app.post("/infer/{name}")
async def infer(name: str, request: Request) -> Response:
    data = await request.body()
    model = served[name].current() if name in served else None
    if model is None:
        raise HTTPException(404, "no such model is loaded")
    try:
        return Response(model.infer(data), media_type="application/octet-stream")
    except ValueError as error:
        raise HTTPException(422, str(error)) from None


def is_sentence(text: str) -> bool:
    """Slow on purpose: this pattern takes twice as long for each letter before a stray sign."""
    return re.fullmatch(r"(\w+ ?)+", text) is not None


@app.post("/words")
async def words(request: Request) -> list[str]:
    text = (await request.body())[:24].decode(errors="replace")
    return text.split() if is_sentence(text) else []


@app.get("/health")
async def health() -> dict[str, Any]:
    models = [model.as_dict() for model in ge_prof.models()]
    return {"pid": os.getpid(), "profiler": ge_prof.status().as_dict(), "models": models}
