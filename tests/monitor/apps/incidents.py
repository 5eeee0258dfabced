"""A FastAPI server with a route for each incident. It knows nothing of ge_prof."""

import asyncio
import contextlib
import ctypes
import gc
import time

import anyio
import numpy as np
import onnxruntime
from fastapi import APIRouter, BackgroundTasks, FastAPI, HTTPException
from fastapi.responses import Response, StreamingResponse
from starlette.background import BackgroundTask

WIDTH = 256
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
models = {
    name: onnxruntime.InferenceSession(f"{name}.onnx", options) for name in ("rerank", "cold")
}
queue = asyncio.Queue()


def infer(name, rows, width=WIDTH):
    return len(models[name].run(None, {"x": np.ones((rows, width), np.float32)})[0])


async def batcher():
    while True:
        done = await queue.get()
        done.set_result(await asyncio.to_thread(infer, "rerank", 2000))


@contextlib.asynccontextmanager
async def lifespan(app):
    infer("rerank", 1)
    task = asyncio.create_task(batcher())
    yield
    task.cancel()


app, inner, router = FastAPI(lifespan=lifespan), FastAPI(), APIRouter()


@app.middleware("http")
async def in_another_task(request, call_next):
    return await call_next(request)


@app.get("/run/{name}")
def run(name: str, rows: int = 1, width: int = WIDTH):
    return infer(name, rows, width)


@app.get("/collect")
def collect():
    junk = [[] for _ in range(300_000)]
    for _ in range(10):
        gc.collect()
    return len(junk)


@app.get("/block")
async def block():
    open("blocking", "w").close()
    time.sleep(0.5)


@app.get("/health")
async def health(wait: float = 0):
    await asyncio.sleep(wait)


@app.get("/batched")
async def batched():
    queue.put_nowait(done := asyncio.get_running_loop().create_future())
    return await done


@app.get("/swap")
async def swap():
    models["new"] = onnxruntime.InferenceSession("big.onnx", options)


@app.get("/busy")
def busy():
    raise HTTPException(503)


@app.get("/stream")
def stream(later: BackgroundTasks):
    later.add_task(time.sleep, 5)
    return StreamingResponse(time.sleep(0.1) or b"word" for _ in range(3))


@app.get("/stream/broken")
def broken_stream():
    async def words():
        yield b"word"
        time.sleep(0.2)
        raise ValueError

    return StreamingResponse(words())


@app.get("/sorry")
def sorry():
    return Response(status_code=500, background=BackgroundTask(time.sleep, 5))


@app.get("/pooled")
async def pooled():
    one = anyio.CapacityLimiter(1)
    await asyncio.gather(*(anyio.to_thread.run_sync(time.sleep, 0.1, limiter=one) for _ in "ab"))


@app.get("/hang")
def hang():
    import acl

    acl.mdl.execute.__wrapped__.__code__ = hold_the_gil.__code__
    acl.init(), acl.rt.set_device(0)
    acl.mdl.execute(acl.mdl.load_from_file("decoder.om")[0], ctypes.PyDLL(None), 0)


def hold_the_gil(model_id, libc, outputs, /):
    libc.sleep(600)


@router.get("/users/{user}")
@inner.get("/users/{user}")
def user(user: str):
    return user


app.include_router(router, prefix="/v1")
app.mount("/shop/{shop}", inner)
