"""A Python program written against the release. Once that is out, this file does not change.

`work` has ge_prof write each kind of JSON, and `die` is a worker that is killed during a capture.
The archive holds what the release stored for them. Functions written in C are called with keywords
here, because only a call shows which they take.
"""

import contextlib
import ctypes
import gc
import io
import json
import os
import re
import resource
import signal
import struct
import subprocess
import sys
import time
import types
from pathlib import Path

import ge_prof
import ge_prof.cli

COLLECTOR = ctypes.CDLL(ge_prof.collector_path())
FILLER = struct.pack("<HHI248x", 0x5A5A, 10000, 999)  # a record of a type that no table shows


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)
    return value


def read_json(path):
    with contextlib.suppress(FileNotFoundError, ValueError):  # it is being written
        return json.loads(Path(path).read_text())
    return {}


def ledger():
    return read_json(Path(ge_prof.status().output, "host/ge_prof.json"))


def events(journal):
    return [json.loads(line) for line in Path(journal).read_text().split("\n")[:-1]]


def command(*arguments):
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        ge_prof.cli.main([*arguments, "--json"])
    return json.loads(printed.getvalue())


def metrics(folder):
    """Each sample's name with the names of its labels."""
    text = subprocess.check_output([sys.executable, "-m", "ge_prof", "metrics", folder], text=True)
    return dict.fromkeys(re.sub(r'=".*?"| \S+$', "", x) for x in re.findall(r"(?m)^\w.*", text))


def begin(output, **options):
    profiler = {"switch": "on", "output": output, "storage_limit": "1MB"}
    config = {"profiler": profiler, "ge_prof": {"collector": "embedded", **options}}
    Path("acl.json").write_text(json.dumps(config))
    return ge_prof.init(config="acl.json")


def write_model():
    """An OM file's header, its table of one partition, and that partition, which names the SoC."""
    definition = b"\x5a\x1c\x0a\x0bsoc_version\x12\x0d\x12\x0bAscend310P3"
    body = struct.pack("<4I", 1, 0, 0, len(definition)) + definition
    header = struct.pack("<4sII64xI4x172s", b"IMOD", 256, 0x20000000, len(body), b"out")
    Path("det.om").write_bytes(header + body)


def load_models():
    def set_device(device):
        return 0

    acl = sys.modules["acl"] = types.ModuleType("acl")
    acl.rt, acl.mdl = types.SimpleNamespace(set_device=set_device), types.SimpleNamespace()
    ge_prof.instrument()
    acl.rt.set_device(2)
    ge_prof.uninstrument()
    write_model()
    with ge_prof.model_load(path="det.om") as load:
        load.model_id = 1
    with ge_prof.model_load("missing.om", name="broken", device=3) as load:
        load.code = 145001
    ge_prof.report_model_load(model_id=2, name="识别")
    ge_prof.report_model_unload(model_id=2)


def serve(text):
    with ge_prof.execute(model_id=1), ge_prof.range(text=text, domain="web", stream=None):
        ge_prof.mark(text=f"{text}: two\nlines", domain="web", stream=None)
    assert ge_prof.range_end(ge_prof.range_start(text="long " * 40, domain="web", stream=None))
    domain = ge_prof.domain(name=f"{text} 队列")
    domain.disable()
    domain.enable()
    with domain.range(text="outer", stream=None):
        domain.mark(text="instant", stream=None)
    assert domain.range_end(domain.range_start(text="wait", stream=None))
    with ge_prof.execute(model_id=1) as run:
        run.code = 507011


def answer_requests():
    """Usual ones, a slow one with each kind of part, and two kinds of failure."""
    for _ in range(40):
        with ge_prof.request(route="POST /infer/{name}"), ge_prof.execute(1):
            time.sleep(0.001)
    with ge_prof.request("POST /infer/{name}", id="slow 请求"):
        with ge_prof.range("decode"):
            time.sleep(0.01)
        with ge_prof.model_load(name="swapped") as load:
            time.sleep(0.02)
        with ge_prof.execute(load.model_id):
            time.sleep(0.06)
        gc.collect()
    with contextlib.suppress(KeyError), ge_prof.request("GET /health", id="raises"):
        raise KeyError
    with ge_prof.request("POST /infer/{name}", id="faults"), ge_prof.execute(1) as run:
        run.code = 507011


def monitor(role):
    """One worker of the folder `served`. The file `minute` has it live into a second minute."""
    limit = {"folder_limit": "1MB"} if role == "prunes" else {}
    ge_prof.init(config={"profiler": {"switch": "off", "output": "served"}}, monitor=True, **limit)
    load_models()
    answer_requests()
    for _ in range(400 if role == "is pruned" else 0):
        ge_prof.report_model_load(3, "long" * 1000)
    if role != "is killed":
        ge_prof.deinit()
        return
    if Path("minute").exists():
        time.sleep(62 - time.time() % 60)
        answer_requests()
    with ge_prof.request("POST /infer/{name}", id="hangs"), ge_prof.execute(1):
        wait_until(lambda: "hangs" in [x["id"] for x in command("slow", "served")["requests"]])
        Path("top.json").write_text(json.dumps(command("top", "served")))
        os.kill(os.getpid(), signal.SIGKILL)


def monitor_workers():
    for role in ("is pruned", "prunes", "is killed"):
        code = f"import runpy; runpy.run_path({str(__file__)!r})['monitor']({role!r})"
        subprocess.run([sys.executable, "-c", code], check=role != "is killed")


def report_records(count, record=FILLER):
    for _ in range(count):
        COLLECTOR.MsprofReportAdditionalInfo(1, record, len(record))


def flush():
    """Once a second mark is on the disk, the writer is done with all that came before the first."""
    markers = Path(ge_prof.status().output, "host/data/aging.additional.msproftx.slice_0")
    for text in (os.urandom(4).hex().encode() for _ in range(2)):
        ge_prof.mark(text)
        wait_until(lambda text=text: markers.exists() and text in markers.read_bytes())


def lose_records():
    """By each cause: many age out, 3 are refused, and 5 cannot be written."""
    report_records(3, bytes(256))
    report_records(4000)
    flush()
    dropped, limits = ge_prof.status().dropped, resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (256, limits[1]))
    for _ in range(5):
        ge_prof.mark("unwritten")
    wait_until(lambda: ge_prof.status().dropped >= dropped + 5)
    resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def ask_for_captures(journal):
    """Returns the request of `ge-prof capture`, and has the worker answer one of the release's."""
    path = Path(journal).with_name("ge_prof_request.json")
    capture = ["-m", "ge_prof", "capture", "--config", "acl.json", "--seconds", "60"]
    with subprocess.Popen([sys.executable, *capture], stdout=subprocess.DEVNULL) as process:
        try:
            request = wait_until(lambda: read_json(path))
        finally:
            process.kill()
    own = {"version": 1, "id": "own", "seconds": 60.0, "deadline_ns": time.time_ns() + 60 * 10**9}
    path.write_text(json.dumps(own))
    wait_until(lambda: any(event.get("request") == "own" for event in events(journal)))
    path.unlink()
    return request


def work():
    """Records into the folder `closed`. Yields each JSON document with the name of its kind."""
    journal = begin("closed", watch=True).journal
    opened = wait_until(ledger)
    yield f"ledger {opened['state']}", opened
    load_models()
    lose_records()
    serve("request")
    yield "request", ask_for_captures(journal)
    yield "Status.as_dict", ge_prof.status().as_dict()
    yield "Model.as_dict", ge_prof.models()[0].as_dict()
    ge_prof.deinit()
    yield f"ledger {ledger()['state']}", ledger()
    for event in events(journal):
        yield f"journal {event['event']}", event

    Path("old.json").write_text('{"profiler": {"result_path": "x"}, "ge_prof": {"journal": "y"}}')
    yield "check", command("check", "acl.json", "old.json", "det.om")
    yield "report", command("report", "closed")
    yield "diff", command("diff", "closed", "closed", "--fail-over", "20%")

    monitor_workers()
    yield "top", read_json("top.json")
    yield "slow", command("slow", "served")
    yield "metrics", metrics("served")
    yield "report", command("report", "served")
    yield "diff", command("diff", "served", "served", "--fail-over", "20%")


def die():
    """Records into the folder `killed`, whose disk hangs once the file `frozen` exists."""
    begin("killed")
    load_models()
    lose_records()
    serve("written")
    flush()
    Path("frozen").touch()
    serve("in the ring")
    report_records(4, bytes(256))  # only the ring counts these
    with ge_prof.model_load(name="unfinished"):
        os.kill(os.getpid(), signal.SIGKILL)
