"""vLLM's hooks, on a stand-in whose engine is another process."""

import asyncio
import contextlib
import gc
import multiprocessing
import os
import signal
import sys
import time
import weakref
from types import SimpleNamespace as Record

import pytest

import ge_prof
from ge_prof.cli._views.words import why
from ge_prof.hooks._servers.asgi import serve
from helpers import LOADERS, OFF, loads, logged, report
from monitored import kept, served, slow
from served_apps import call_asgi

pytestmark = pytest.mark.isolated


class EngineDeadError(Exception):
    pass


def hook():
    sys.path.insert(0, str(LOADERS))
    ge_prof.instrument(), ge_prof.init(OFF, monitor=True)


def make_engine(has_worker=True):
    from vllm.v1.engine.core import EngineCore, Scheduler
    from vllm.v1.worker.worker_base import Worker, WorkerWrapperBase

    class Replaced(Scheduler):
        def schedule(self):
            return super().schedule()

    def executor(config):
        if not has_worker:
            return Worker()
        (worker := WorkerWrapperBase()).init_worker([{"vllm_config": config}])
        worker.load_model(), worker.initialize_from_config(None), worker.compile_or_warm_up_model()
        return worker

    return EngineCore(
        Record(model_config=Record(model="org/llm"), scheduler_class=Replaced), executor
    )


def run_engine(pipe):
    hook()
    engine = make_engine()
    while True:
        while pipe.poll(0 if engine.scheduler.running + engine.scheduler.waiting else None):
            if (order := pipe.recv()) == "preempt":
                engine.scheduler.preempt(), time.sleep(0.3)
            else:
                engine.scheduler.add_request(order)
        pipe.send(engine.step())


class Server:
    def __init__(self, log_stats=True):
        self.pipe, theirs = multiprocessing.Pipe()
        if not (pid := os.fork()):
            with contextlib.suppress(EOFError, OSError):
                self.pipe.close(), run_engine(theirs)
            os._exit(0)
        theirs.close(), hook()
        from vllm.v1.engine.output_processor import OutputProcessor

        self.pid, self.processor, self.log_stats = pid, OutputProcessor(log_stats), log_stats
        asyncio.get_running_loop().add_reader(self.pipe, self._take)

    def _take(self):
        try:
            step = self.pipe.recv()
        except (EOFError, OSError):
            asyncio.get_running_loop().remove_reader(self.pipe)
            return self.processor.propagate_error(EngineDeadError())
        for output in step.outputs:
            output.events = output.events if self.log_stats else None
        return self.processor.process_outputs(step.outputs, step.timestamp)

    def ask(self, name, tokens=3, prompt=2, ending="length", leaves=False):
        """Each has its own route, to be kept. Its task's `flowing` is set at its first token."""
        request = Record(
            request_id=f"cmpl-{name}",
            prompt_token_ids=[7] * prompt,
            max_tokens=tokens,
            ending=ending,
        )

        async def app(scope, receive, send):
            with ge_prof.request(f"/{name}", name):
                await send({"type": "http.response.start", "status": 200, "headers": []})
                self.processor.add_request(request, "a secret", queue=(queue := asyncio.Queue()))
                self.pipe.send(request)
                while (
                    not getattr(output := await queue.get(), "finish_reason", True) and not leaves
                ):
                    await send(
                        {"type": "http.response.body", "body": b"data: {}", "more_body": True}
                    )
                    flowing.set()
                self.processor.abort_requests([request.request_id] * leaves)
                body = (
                    b'data: {"error": 1}'
                    if getattr(output, "finish_reason", 0) == "refused"
                    else b""
                )
                await send({"type": "http.response.body", "body": body})

        task = asyncio.create_task(call_asgi(lambda *args: serve(app, *args)))
        task.flowing = flowing = asyncio.Event()
        return task


def scenario(function, **options):
    async def main():
        await (server := Server(**options)).ask("warm", 20)
        await function(server)
        return server

    return asyncio.run(main())


@pytest.mark.parametrize("log_stats", [True, False])
def test_a_request_that_waited_in_the_queue(log_stats):
    async def crowd(server):
        ahead = [server.ask(name, 150) for name in "ab"]
        await ahead[1].flowing.wait()
        await asyncio.gather(server.ask("queued", 400), *ahead)

    scenario(crowd, log_stats=log_stats)
    request = kept("queued")
    assert (request["cause"], request["prompt_tokens"], request["output_tokens"]) == (
        "queue",
        2,
        400,
    )
    assert request["parts"][0]["name"] == ("queue" if log_stats else "queue or prefill")
    assert loads("name", "result") == [("org/llm", "ok")] and served()["org/llm"][0] > 500
    assert [x["name"] for x in report()["start_ups"][0]["steps"]][1:] == [
        "setting up the cache",
        "warming up",
    ]


def test_a_pause_names_anothers_prefill_or_a_preemption():
    async def disturb(server):
        await (victim := server.ask("victim", 100)).flowing.wait()
        await asyncio.gather(server.ask("long", prompt=400), victim)
        await (evicted := server.ask("evicted", 100)).flowing.wait()
        server.pipe.send("preempt"), await evicted

    server = scenario(disturb)
    assert f"by another request's prefill: 400 tokens in 1 step in pid {server.pid}" in why(
        kept("victim")
    )
    assert why(kept("long")).startswith("the prefill of its 400 tokens took")
    assert (kept("evicted")["preemptions"], kept("evicted")["parts"][0]["name"]) == (1, "preempted")


def test_errors_in_a_stream_and_a_dead_engine_are_failures_and_leaving_is_not():
    async def fail(server):
        await server.ask("error", ending="error"), await server.ask("refused", ending="refused")
        await server.ask("left", 9, leaves=True)
        await (doomed := server.ask("doomed", 10**6)).flowing.wait()
        os.kill(server.pid, signal.SIGKILL), await doomed

    scenario(fail)
    assert {x["id"]: x["error"] for x in slow() if x["id"] and x["error"]} == {
        "error": "an error in the engine",
        "refused": "an error in its stream",
        "doomed": "EngineDeadError",
    }
    assert served()["/left"] == (1, 0)


def test_a_hung_engine_is_named_by_the_request_in_it_and_by_the_one_behind():
    async def hang(server):
        tasks = [server.ask("huge", prompt=60_000), await asyncio.sleep(0.1), server.ask("behind")]
        await asyncio.sleep(0.7)
        words = [why(kept(name, result="unfinished")) for name in ("huge", "behind")]
        os.kill(server.pid, signal.SIGKILL), await tasks[0], await tasks[2]
        assert words[0].startswith("in prefill for") and f"a step in pid {server.pid}" in words[0]
        assert words[1].startswith("in the engine's queue")

    scenario(hang)


def test_overlapping_steps_of_an_engine_whose_workers_are_elsewhere_and_its_end():
    hook()
    scheduler = make_engine(has_worker=False).scheduler
    scheduler.add_request(Record(request_id="a", prompt_token_ids=[1], max_tokens=9, ending=""))
    for step in [scheduler.schedule(), scheduler.schedule()]:
        scheduler.update_from_output(step, None)
    assert (served(), loads("name")) == ({"org/llm": (2, 0)}, [])
    gc.disable()
    scheduler = weakref.ref(scheduler)
    assert scheduler() is None


def test_a_version_that_differs_gets_one_warning_and_runs():
    said = logged()
    sys.path.insert(0, str(LOADERS))
    from vllm.v1.engine import core, output_processor

    del output_processor.OutputProcessor.propagate_error
    core.Scheduler.schedule = lambda self: Record(total_num_scheduled_tokens=0)
    hook()
    engine = make_engine()
    assert [engine.step().outputs for _ in range(3)] == [[]] * 3
    assert ["this version of vLLM" in str(one) for one in said] == [True]
