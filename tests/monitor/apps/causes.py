"""A FastAPI service in which each route goes wrong if asked. It knows nothing of ge_prof."""

import asyncio
import contextlib
import ctypes
import json
import mmap
import os
import queue
import re
import socket
import sqlite3
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import anyio
from fastapi import FastAPI
from fastapi.responses import StreamingResponse

import acl

LONG = 0.5
acl.init(), acl.rt.set_device(0)
MODEL, _ = acl.mdl.load_from_file("decoder.om")
DOCUMENT = json.dumps([["word"] * 1000] * 8000)
cache, connections, pool = threading.Lock(), queue.Queue(), ThreadPoolExecutor(2)
app, shared = FastAPI(), {}


def route(step):
    """It takes that step only when `bad` is given."""

    def plain(bad: bool = False):
        return step() if bad else None

    async def coroutine(bad: bool = False):
        return await step() if bad else None

    app.get(f"/{step.__name__}")(coroutine if asyncio.iscoroutinefunction(step) else plain)
    return step


def say(word):
    open(word, "w").close()


def spin(seconds):
    until = time.monotonic() + seconds
    while time.monotonic() < until:
        pass


async def check_token():
    await asyncio.sleep(LONG)


@app.middleware("http")
async def authorise(request, go_on):
    if request.query_params.get("bad") == "token":
        await check_token()
    return await go_on(request)


@route
def rebuild_cache():
    with cache:
        say("rebuilding")
        time.sleep(2 * LONG)


@route
def look_up():
    with cache:
        pass


@route
def resize():
    spin(LONG)


@route
def match():
    re.match(r"(a+)+$", "a" * 23 + "b")


@route
def parse():
    json.loads(DOCUMENT)


@route
def convert():
    subprocess.run(["sleep", str(LONG)])


@route
def read_reply():
    ours, theirs = socket.socketpair()
    threading.Timer(LONG, theirs.close).start()
    with ours, ours.makefile() as reply:
        reply.readline()


@route
def save():
    with contextlib.closing(sqlite3.connect("db")) as other:
        other.execute("begin exclusive")
        with contextlib.suppress(sqlite3.OperationalError):
            sqlite3.connect("db", LONG).execute("create table t (a)")


@route
def borrow():
    with contextlib.suppress(queue.Empty):
        connections.get(timeout=LONG)


def fetch_shard():
    time.sleep(LONG)


@route
def fan_out():
    pool.submit(fetch_shard).result()


@route
def touch():
    until = time.monotonic() + LONG
    while time.monotonic() < until:
        with mmap.mmap(-1, 1 << 24) as memory:
            memory[::4096] = bytes(4096)


async def ask_index():
    await asyncio.sleep(LONG)


@route
async def gather():
    await asyncio.gather(asyncio.sleep(0.001), asyncio.wait_for(ask_index(), 9))


async def ask_socket(seconds):
    ours, theirs = socket.socketpair()
    asyncio.get_running_loop().call_later(seconds, theirs.close)
    reader, writer = await asyncio.open_connection(sock=ours)
    await reader.read()
    writer.close()


@route
async def slowest_of_two():
    await asyncio.gather(ask_socket(0.7 * LONG), ask_index())


async def poll():
    await asyncio.sleep(9)


async def watch_client():
    await poll()


@route
async def race():
    tasks = map(asyncio.create_task, [ask_socket(LONG), watch_client()])
    _, (watcher,) = await asyncio.wait(list(tasks), return_when=asyncio.FIRST_COMPLETED)
    watcher.cancel()


@route
async def group():
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(ask_index)


@route
async def offload():
    await asyncio.get_running_loop().run_in_executor(pool, fetch_shard)


async def heartbeat():
    await asyncio.sleep(9)


@route
async def forget():
    shared["task"], shared["future"] = asyncio.create_task(heartbeat()), pool.submit(time.sleep, 1)
    await asyncio.sleep(LONG)


async def tokens():
    yield b"word"
    await asyncio.sleep(LONG)


@route
async def stream():
    return StreamingResponse(tokens())


@route
async def refresh():
    async with shared.setdefault("guard", asyncio.Lock()):
        say("refreshing")
        await asyncio.sleep(2 * LONG)


@route
async def read_guarded():
    async with shared["guard"]:
        pass


def flush_stats():
    ctypes.PyDLL(None).usleep(int(LONG * 1e6))  # keeps the GIL


def reindex():
    spin(2 * LONG)


def infer(times):
    for _ in range(times):
        acl.mdl.execute(MODEL, 0, 0)
        time.sleep(0.0001)


@route
def beside_flush():
    threading.Timer(0.003, flush_stats).start()
    infer(100)


@route
def beside_reindex():
    (thread := threading.Thread(target=reindex)).start()
    infer(80)
    shared["thread"] = thread


def write_log():
    say("logging")
    time.sleep(LONG)


@route
async def log_later():
    asyncio.get_running_loop().call_later(0.05, write_log)


@route
async def block():
    write_log()


@route
async def idle():
    await asyncio.sleep(3 * LONG)


@route
async def nap():
    say("napping")
    await asyncio.sleep(0.1)


@route
async def listen():
    ours, theirs = socket.socketpair()
    threading.Timer(4 * LONG, theirs.close).start()
    reader, writer = await asyncio.open_connection(sock=ours)
    await reader.read()
    writer.close()


@route
def tokenize():
    say("tokenizing")
    until = time.thread_time() + 0.1
    while time.thread_time() < until:
        pass


@route
def keep_gil():
    ctypes.PyDLL(None).sleep(600)


@route
def crash():
    threading.Timer(LONG, os.abort).start()
    time.sleep(9)


@app.get("/pid")
def pid():
    return os.getpid()
