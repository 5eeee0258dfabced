"""Kept requests as traces: over OTLP, and on Perfetto's timeline."""

import contextlib
import gzip
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

import ge_prof
from ge_prof._in_process._fast import request_begin, request_end, request_trace
from ge_prof.analysis._decode.sources import Sources
from ge_prof.cli._otlp.ledger import Ledger, Ledgers
from ge_prof.cli._otlp.unsent import Unsent
from ge_prof.hooks._servers.exchange import begin
from helpers import LOADERS, OFF, ON, ROOT, report, wait_until
from isolation import environment
from monitored import pretend, slow

TRACE, PARENT = bytes(range(1, 17)), bytes(range(33, 41))
SERVER, ERROR = 2, 2
HOSTILE = '/a"\x1b[2J模型'


def plain(value):
    found = getattr(value, value.WhichOneof("value"))
    return [plain(x) for x in found.values] if hasattr(found, "values") else found


def attributes(message):
    return {pair.key: plain(pair.value) for pair in message.attributes}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body, receiver = self.rfile.read(int(self.headers["Content-Length"])), self.server.receiver
        body = gzip.decompress(body) if self.headers["Content-Encoding"] else body
        status = 413 if len(body) > receiver.largest else receiver.status
        status = 400 if b"poison" in body else status
        receiver.posts.append((self.path, self.headers))
        for group in ExportTraceServiceRequest.FromString(body).resource_spans:
            receiver.resource = attributes(group.resource)
            receiver.spans += group.scope_spans[0].spans if status == 200 else []
        self.send_response(status)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def receiver():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        found = server.receiver = SimpleNamespace(status=200, largest=1 << 22, spans=[], posts=[])
        found.url = f"http://127.0.0.1:{server.server_port}"
        found.ids = lambda: sorted(
            attributes(x)["ge_prof.request.id"] for x in found.spans if x.kind == SERVER
        )
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield found
        server.shutdown()


def look_up():
    time.sleep(0.5)


def serve():
    import acl

    ge_prof.instrument()
    with ge_prof.profiling(OFF, monitor=True):
        ge_prof.report_model_load(1, "det")
        with ge_prof.request("POST /search", "r1"):
            with ge_prof.execute(1):
                time.sleep(0.02)
            look_up()
        handle = request_begin("GET /items/{id}", "r2", 0.3)
        request_trace(handle, TRACE + PARENT)
        request_end(handle, "status 503")
        with contextlib.suppress(MemoryError), ge_prof.request(HOSTILE, "r3"):
            assert acl.rt.malloc(1 << 40, 0)[1] == 207001
            raise MemoryError


def test_a_request_is_a_trace_with_its_cause_stack_and_errors(isolated, cli, receiver, tmp_path):
    isolated(serve, env={"PYTHONPATH": str(LOADERS)})
    result = cli("export", "prof", "--format", "otlp", "-o", receiver.url)
    assert (result.returncode, result.stderr) == (0, "")
    assert receiver.ids() == ["r1", "r2", "r3"]
    path, headers = receiver.posts[0]
    assert (path, headers["Content-Type"]) == ("/v1/traces", "application/x-protobuf")
    roots = {attributes(x)["ge_prof.request.id"]: x for x in receiver.spans if x.kind == SERVER}
    listed = {x["id"]: x for x in slow(tmp_path / "prof")}
    for name, span in roots.items():
        assert span.start_time_unix_nano == listed[name]["start_ns"]
        assert span.end_time_unix_nano - span.start_time_unix_nano == listed[name]["duration_ns"]
    assert receiver.resource["process.pid"] == listed["r1"]["pid"]
    assert receiver.resource["service.name"] == "ge_prof"

    search, said = roots["r1"], attributes(roots["r1"])
    assert (search.name, search.parent_span_id, search.status.code) == ("POST /search", b"", 0)
    assert (said["http.request.method"], said["http.route"]) == ("POST", "/search")
    assert said["ge_prof.cause"] == "code" and "in look_up (test_traces.py:" in said["ge_prof.why"]
    parts = [x for x in receiver.spans if x.parent_span_id == search.span_id]
    assert {x.trace_id for x in parts} == {search.trace_id}
    assert all(x.end_time_unix_nano <= search.end_time_unix_nano for x in parts)
    assert "execution det" in [x.name for x in parts]
    code = next(attributes(x) for x in parts if attributes(x)["ge_prof.part.is_cause"])
    line = look_up.__code__.co_firstlineno + 1
    assert (code["code.function.name"], code["code.line.number"]) == ("look_up", line)
    assert code["code.stacktrace"].endswith(f'test_traces.py", line {line}, in look_up')

    assert (roots["r2"].trace_id, roots["r2"].parent_span_id) == (TRACE, PARENT)
    assert attributes(roots["r2"])["http.response.status_code"] == 503
    failed, said = roots["r3"], attributes(roots["r3"])
    assert (failed.name, failed.status.code, said["error.type"]) == (HOSTILE, ERROR, "MemoryError")
    assert (said["ge_prof.acl_errors.code"], "http.route" in said) == ([207001], False)
    assert len({x.span_id for x in receiver.spans}) == len(receiver.spans)


def test_the_standard_variables_are_obeyed_and_an_old_releases_files_are_sent(
    cli, receiver, tmp_path
):
    shutil.unpack_archive(ROOT / "tests/compat/0.2/stored.tar.gz", tmp_path)
    env = {
        "OTEL_EXPORTER_OTLP_ENDPOINT": f"{receiver.url}/otlp",
        "OTEL_EXPORTER_OTLP_HEADERS": "x-scope-orgid=team",
        "OTEL_EXPORTER_OTLP_COMPRESSION": "gzip",
        "OTEL_SERVICE_NAME": "detector",
        "OTEL_RESOURCE_ATTRIBUTES": "deployment.environment.name=test",
    }
    assert cli("export", ".", "--format", "otlp", env=env).returncode == 0
    path, headers = receiver.posts[0]
    assert (path, headers["x-scope-orgid"]) == ("/otlp/v1/traces", "team")
    assert receiver.resource["service.name"] == "detector"
    assert receiver.resource["deployment.environment.name"] == "test"
    kept = slow(tmp_path)
    assert receiver.ids() == sorted(x["id"] for x in kept if x["kind"] == "request") != []


def many(count):
    with ge_prof.profiling(OFF, monitor=True):
        for number in range(count):
            pretend(f"/route{number}", 0.1, name=f"r{number:03}")


def test_a_receiver_that_takes_only_small_posts_gets_all(isolated, cli, receiver):
    isolated(many, 120)
    receiver.largest = 3000
    assert cli("export", "prof", "--format=otlp", "-o", f"{receiver.url}/v1/traces").returncode == 0
    assert receiver.ids() == [f"r{number:03}" for number in range(120)]


def poisoned():
    with ge_prof.profiling(OFF, monitor=True):
        for age, name in enumerate(["c", "b", "poison", "a"], 1):
            pretend(f"/{name}", age, name=name)


def test_a_trace_that_can_never_be_taken_holds_up_no_other(isolated, cli, receiver):
    isolated(poisoned)
    result = cli("export", "prof", "--format=otlp", "-o", receiver.url)
    assert receiver.ids() == ["a", "b", "c"] and "refused /poison" in result.stderr


def test_a_ledger_is_for_one_receiver_and_is_opened_again_if_it_is_deleted(tmp_path):
    ledgers = Ledgers("first", tmp_path / "sent")
    assert (before := ledgers.of(tmp_path)) is ledgers.of(tmp_path / "other")
    shutil.copy(tmp_path / "sent", tmp_path / "copy"), os.remove(tmp_path / "sent")
    assert ledgers.of(tmp_path) is not before
    with pytest.raises(ge_prof.Error, match="for another receiver"):
        Ledgers("second", tmp_path / "copy").of(tmp_path)


@pytest.mark.isolated
@pytest.mark.parametrize(
    "form", ["00-{}-0000000000000000-01", "ff-{}-{}-01", "00-{}-{}", "00-{}-{}-zz", "00-{}-{}-01-x"]
)
def test_an_invalid_traceparent_joins_no_trace(form):
    with ge_prof.profiling(OFF, monitor=True):
        request_end(begin("/a", "bad", form.format(TRACE.hex(), PARENT.hex()), 0), None)
        request_end(begin("/a", "later", f"01-{TRACE.hex()}-{PARENT.hex()}-00-more", 0), None)
    assert {x["id"]: x["trace_id"] for x in slow()} == {"bad": None, "later": TRACE.hex()}


def test_a_refusal_is_an_error_that_keeps_the_password_out(isolated, cli, receiver):
    isolated(many, 1)
    receiver.status = 401
    url = receiver.url.replace("//", "//me:secret@")
    result = cli("export", "prof", "--format", "otlp", "-o", url)
    assert result.returncode == 1 and "secret" not in result.stderr
    assert f"{receiver.url}/v1/traces did not take" in result.stderr and "401" in result.stderr


@pytest.mark.parametrize(
    ("words", "status", "said"),
    [
        (["--format=otlp", "-o", "traces.json"], 2, "give a URL"),
        (["--format=otlp", "-o", "http://127.0.0.1:port"], 2, "give a URL"),
        (["--format=trace"], 2, "-o/--output"),
        (["--format=trace", "-o", "x", "--follow"], 2, "--format otlp"),
        (["--format=otlp", "-o", "URL"], 1, "no files of the monitor's"),
    ],
)
def test_mistakes_are_named(cli, receiver, words, status, said):
    result = cli("export", ".", *(x.replace("URL", receiver.url) for x in words))
    assert result.returncode == status and said in result.stderr


WORKER = """
import sys, ge_prof
from monitored import pretend
ge_prof.init({"profiler": {"output": "prof"}}, monitor=True)
for name in map(str.strip, sys.stdin):
    if name == "hung":
        ge_prof.request("/", name).__enter__()
    else:
        pretend(f"/{name}", 0.1, name=name)
    print(flush=True)
"""


@contextlib.contextmanager
def process(folder, *words):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    env = environment(
        {"PYTHONPATH": str(ROOT / "tests/support"), "OTEL_EXPORTER_OTLP_TIMEOUT": "1"}
    )
    with subprocess.Popen(
        [sys.executable, *words], cwd=folder, env=env, text=True, bufsize=1, **pipes
    ) as child:
        try:
            yield child
        finally:
            child.kill()


def test_following_sends_each_once_across_restarts_and_outages(tmp_path, receiver):
    follow = ["-m", "ge_prof", "export", "prof", "--format=otlp", "-o", receiver.url, "--follow"]

    def ask(name):
        print(name, file=worker.stdin), worker.stdout.readline()

    with process(tmp_path, *follow) as first, process(tmp_path, "-c", WORKER) as worker:
        ask("a"), ask("hung")
        wait_until(lambda: receiver.ids() == ["a"])
        with process(tmp_path, *follow) as rival:
            assert rival.wait(30) == 1 and "another" in rival.stderr.read()
        receiver.status = 503
        ask("b")
        assert any("did not take" in line for line in first.stderr)
        first.terminate()
        assert first.wait(30) == 0
        ask("c")
        with process(tmp_path, *follow) as second:
            assert any("did not take" in line for line in second.stderr)
            receiver.status = 200
            wait_until(lambda: len(receiver.ids()) >= 3)
            worker.send_signal(signal.SIGKILL)
            wait_until(lambda: "hung" in receiver.ids())
    assert receiver.ids() == ["a", "b", "c", "hung"]
    (hung,) = (x for x in receiver.spans if attributes(x).get("ge_prof.request.id") == "hung")
    assert hung.status.code == ERROR and "died" in hung.status.message


def take(ledger, now_ns=None):
    unsent = Unsent(Sources.of_monitors(["prof"]), lambda _: ledger, now_ns)
    found = [work for chunk in unsent.chunks() for work in chunk]
    unsent.mark_sent(found)
    unsent.finish()
    return sorted(work["id"] for _, work in found)


@pytest.mark.isolated
def test_a_request_is_known_again_in_a_log_and_the_ledger_stays_small():
    ledger, later_ns = Ledger(Path("sent"), ""), time.time_ns() + 10**13
    with ge_prof.profiling(OFF, monitor=True):
        pretend("/a", 0.1, name="live")
        assert take(ledger, time.time_ns()) == []  # its parts may still be on their way
        assert wait_until(lambda: take(ledger)) == ["live"]
        pretend("/a", 0.2, name="last")
    assert take(ledger) == ["last"]
    assert take(ledger, later_ns) == take(ledger, later_ns) == []
    shutil.rmtree("prof")
    many(1)
    assert take(ledger, later_ns) == ["r000"]
    assert ledger._database.execute("SELECT count(*) FROM sent").fetchone() == (1,)


def events_of(cli, tmp_path):
    assert cli("export", "prof", "--format", "trace", "-o", "trace.json").returncode == 0
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    return [x for x in events if x["ph"] != "M"]


def test_the_timeline_of_a_monitors_folder_has_the_kept_requests(isolated, cli, tmp_path):
    isolated(serve, env={"PYTHONPATH": str(LOADERS)})
    events = events_of(cli, tmp_path)
    requests = {x["args"]["ge_prof.request.id"]: x for x in events if x["cat"] == "kept request"}
    assert sorted(requests) == ["r1", "r2", "r3"] and min(x["ts"] for x in events) >= 0
    search = requests["r1"]
    assert "look_up" in search["args"]["ge_prof.why"] and search["dur"] > 500_000
    assert requests["r2"]["tid"] != search["tid"]  # they overlap
    inside = [x["name"] for x in events if x["tid"] == search["tid"] and x["cat"] == "part"]
    assert "execution det" in inside and any(x.startswith("code look_up") for x in inside)


def capture_requests(monitor):
    with ge_prof.profiling(ON, monitor=monitor):
        for name in ("first", 'sec"ond模', None):
            with ge_prof.request("/infer", name), ge_prof.range("inner"):
                pass
    return os.getpid()


@pytest.mark.parametrize("monitor", [True, False])
def test_a_requests_span_in_a_capture_has_its_id(isolated, cli, tmp_path, monitor):
    pid = isolated(capture_requests, monitor)
    spans = [x for x in events_of(cli, tmp_path) if x["cat"] == "request"]
    ids = [x.get("args", {}).get("ge_prof.request.id") for x in spans]
    assert ids == ["first", 'sec"ond模', f"{pid}-3" if monitor else None]
    markers = report(tmp_path / "prof")["markers"]
    assert {x["name"]: x["count"] for x in markers} == {"/infer": 3, "inner": 3}
