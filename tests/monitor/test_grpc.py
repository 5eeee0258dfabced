"""Requests on real gRPC servers: threaded, asyncio, and asyncio with plain handlers."""

import asyncio
import contextlib
import threading
import time
from concurrent.futures import Executor, Future, ThreadPoolExecutor

import pytest

import ge_prof
from ge_prof.cli._views.words import why
from helpers import OFF, report, wait_until
from monitored import served, slow

pytestmark = pytest.mark.isolated
each_server = pytest.mark.parametrize("kind", ["threads", "asyncio", "asyncio with threads"])


def handlers(grpc, is_async):
    def infer(request, context):
        with ge_prof.execute(1):
            return {b"ok": b"done"}[request]

    def stream(request, context):
        for _ in range(int(request)):
            time.sleep(0.05)
            yield request

    def refuse(request, context):
        return context.abort(getattr(grpc.StatusCode, request.decode()), "alice")

    def sleep(request, context):
        time.sleep(float(request))
        return request

    async def nap(request, context):
        return await asyncio.sleep(0.4, request)

    def as_coroutine(function):
        async def coroutine(request, context):
            result = function(request, context)
            return await result if function is refuse else result

        return coroutine if is_async else function

    async def stream_async(request, context):
        for item in stream(request, context):
            yield item

    unary = {"Infer": infer, "Refuse": refuse, "Sleep": sleep}
    methods = {n: grpc.unary_unary_rpc_method_handler(as_coroutine(f)) for n, f in unary.items()}
    methods["Stream"] = grpc.unary_stream_rpc_method_handler(stream_async if is_async else stream)
    methods["Nap"] = grpc.unary_unary_rpc_method_handler(nap)
    methods["Garble"] = grpc.unary_unary_rpc_method_handler(
        as_coroutine(lambda *_: 1), response_serializer=str.encode
    )
    methods["Forget"] = grpc.unary_unary_rpc_method_handler(
        as_coroutine(lambda *_: None), response_serializer=str.encode
    )
    methods["Absent"] = grpc.unary_unary_rpc_method_handler(
        as_coroutine(lambda _, context: context.set_code(grpc.StatusCode.NOT_FOUND) or 1),
        response_serializer=str.encode,
    )
    methods["Eager"] = grpc.unary_stream_rpc_method_handler(infer)
    return [grpc.method_handlers_generic_handler("Model", methods)]


class Daemons(Executor):
    """An asyncio server never frees the thread of a plain stream that is cancelled."""

    def submit(self, function, *args):
        def run():
            try:
                future.set_result(function(*args))
            except Exception as error:
                future.set_exception(error)

        future = Future()
        future.set_running_or_notify_cancel()
        threading.Thread(target=run, daemon=True).start()
        return future


def serve(kind, client, **options):
    """Runs `client(grpc, channel)` against a server. The threaded one has one thread."""
    ge_prof.instrument()
    import grpc

    def call(port):
        with grpc.insecure_channel(f"127.0.0.1:{port}", [("grpc.enable_http_proxy", 0)]) as channel:
            client(grpc, channel)

    async def serve_async():
        server = grpc.aio.server(Daemons(), handlers(grpc, kind == "asyncio"), **options)
        port = server.add_insecure_port("127.0.0.1:0")
        await server.start()
        await asyncio.to_thread(call, port)
        await server.stop(5)

    with ge_prof.profiling(OFF, monitor=True), ThreadPoolExecutor(1) as pool:
        if kind == "threads":
            server = grpc.server(pool, handlers(grpc, False), [], **options)
            port = server.add_insecure_port("127.0.0.1:0")
            server.start(), call(port), server.stop(5).wait()
        else:
            asyncio.run(serve_async())


@each_server
def test_calls_fail_only_where_it_is_the_servers_fault(kind):
    def client(grpc, channel):
        infer, refuse = map(channel.unary_unary, ("/Model/Infer", "/Model/Refuse"))
        assert infer(b"ok") == b"done"
        assert list(channel.unary_stream("/Model/Stream")(b"2", metadata=[("x-request-id", "s")]))
        for call, request in [(infer, b"bad"), (refuse, b"NOT_FOUND"), (refuse, b"UNAVAILABLE")]:
            with pytest.raises(grpc.RpcError):
                call(request)

    serve(kind, client)
    expected = {"/Model/Infer": (2, 1), "/Model/Refuse": (2, 1), "/Model/Stream": (1, 0)}
    assert served() == expected | {"1": (2, 1)}
    assert {request["error"] for request in slow()} == {None, "KeyError", "UNAVAILABLE"}
    (stream,) = (x for x in slow() if x["first_chunk_ns"])
    assert stream["id"] == "s" and min(stream["first_chunk_ns"], stream["longest_pause_ns"]) >= 4e7
    assert stream["first_chunk_ns"] + stream["longest_pause_ns"] <= stream["duration_ns"]
    assert stream["duration_ns"] >= 1e8


@each_server
def test_a_missed_deadline_is_a_failure_and_a_cancelled_stream_only_ends(kind):
    def client(grpc, channel):
        responses = channel.unary_stream("/Model/Stream")(b"1000")
        next(responses), responses.cancel()
        wait_until(lambda: served().get("/Model/Stream", (0,))[0])
        with contextlib.suppress(grpc.RpcError):
            channel.unary_unary("/Model/Sleep")(b"1", timeout=0.7)
        wait_until(lambda: served().get("/Model/Sleep", (0,))[0])

    serve(kind, client)
    assert (served(), report()["running"]) == (
        {"/Model/Stream": (1, 0), "/Model/Sleep": (1, 1)},
        [],
    )
    assert {request["error"] for request in slow()} == {None, "DEADLINE_EXCEEDED"}


@pytest.mark.parametrize(
    ("kind", "words"),
    [("threads", "waiting for a thread"), ("asyncio", "its own code held the event loop")],
)
def test_a_busy_server_says_what_a_call_waited_for(kind, words):
    def client(grpc, channel):
        calls = [channel.unary_unary("/Model/Sleep").future(b"0.3") for _ in range(2)]
        assert [call.result() for call in calls] == [b"0.3"] * 2

    serve(kind, client)
    assert any(words in why(request) for request in slow())


def test_a_stream_that_raises_at_once_gives_grpcs_usual_words():
    def client(grpc, channel):
        with pytest.raises(grpc.RpcError, match="Exception calling application"):
            list(channel.unary_stream("/Model/Eager")(b"bad"))

    serve("threads", client)
    assert served()["/Model/Eager"] == (1, 1)


def test_calls_that_expire_in_the_queue_fail_and_those_cancelled_there_do_not():
    def client(grpc, channel):
        sleep = channel.unary_unary("/Model/Sleep")
        grpc.channel_ready_future(channel).result(30)
        first = sleep.future(b"1")
        time.sleep(0.2)
        expiring, cancelled = (
            [sleep.future(b"0", timeout=0.4) for _ in range(5)],
            sleep.future(b"0"),
        )
        assert {call.code().name for call in expiring} == {"DEADLINE_EXCEEDED"}
        assert cancelled.cancel() and first.result()

    serve("threads", client)
    assert served() == {"/Model/Sleep": (7, 5)}


@each_server
def test_a_cancelled_call_is_no_failure_but_an_unserialisable_response_is(kind):
    def client(grpc, channel):
        grpc.channel_ready_future(channel).result(30)
        call = channel.unary_unary("/Model/Sleep").future(b"0.4")
        time.sleep(0.2)
        call.cancel()
        for name in ("Garble", "Forget", "Absent"):
            with pytest.raises(grpc.RpcError):
                channel.unary_unary(f"/Model/{name}")(b"")
        wait_until(lambda: len(served()) == 4)

    serve(kind, client)
    expected = {"Sleep": 0, "Garble": 1, "Forget": 1, "Absent": 0}
    assert served() == {f"/Model/{name}": (1, failed) for name, failed in expected.items()}
    assert slow()[0]["duration_ns"] >= 3e8


@pytest.mark.parametrize("kind", ["threads", "asyncio with threads"])
def test_calls_past_the_servers_limit_fail(kind):
    def client(grpc, channel):
        sleep = channel.unary_unary("/Model/Sleep")
        grpc.channel_ready_future(channel).result(30)
        first = sleep.future(b"1")
        wait_until(lambda: report()["running"])
        assert {sleep.future(b"0").code().name for _ in range(3)} == {"RESOURCE_EXHAUSTED"}
        assert first.result()

    serve(kind, client, maximum_concurrent_rpcs=1)
    assert served() == {"/Model/Sleep": (4, 3)}


def test_a_coroutine_that_waits_has_its_line():
    serve("asyncio", lambda _, channel: channel.unary_unary("/Model/Nap")(b""))
    assert " in nap (test_grpc.py:" in why(slow()[0])
