"""Real gunicorn, uWSGI and opentelemetry-instrument, on loopback, with the stand-in pyACL."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from helpers import LOADERS, OFF, ON, captures, executions, loads, report, wait_until
from isolation import environment
from live_server import start
from om_files import write_om

BIN = Path(sys.executable).parent
RUN = [sys.executable, "-m", "ge_prof", "run", "--config", "acl.json", "--"]
UWSGI = [BIN / "uwsgi", "--http-socket=fd://{fd}", "--module=app:app", "--master", "--processes=2"]
UWSGI += ["--die-on-term", f"--virtualenv={sys.prefix}", "--disable-logging"]
NOBODY = 65534
APP = """
import os, subprocess, time, acl
acl.init(), acl.rt.set_device(0)
model, _ = acl.mdl.load_from_file("det.om")

def app(request, respond):
    acl.mdl.execute(model, 0, 0)
    time.sleep(0.001)
    orders = os.open("orders", os.O_WRONLY | os.O_APPEND)
    os.write(orders, request["PATH_INFO"].encode() + b" ")
    os.close(orders)
    subprocess.run(["/bin/true"])
    respond("200 OK", [("Content-Length", "2")])
    return [b"ok"]
"""
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can change its user")


@pytest.fixture
def site():
    """Not under tmp_path, which another user cannot enter."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755)
        (folder / "app.py").write_text(APP)
        shutil.copy(LOADERS / "acl.py", folder)
        write_om(folder / "det.om")
        (folder / "orders").touch()
        (folder / "orders").chmod(0o666)
        (folder / "acl.json").write_text(json.dumps(OFF | {"ge_prof": {"watch": True}}))
        yield folder


def gunicorn(*flags):
    return [BIN / "gunicorn", "app:app", "--bind=fd://{fd}", "--workers=2", *flags]


def send_requests(server, count):
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(server.request, (f"/{n}" for n in range(count)))) == {b"ok"}


def recording(site):
    return sum(b'"recorded":true' in path.read_bytes() for path in site.glob("prof/*.jsonl"))


@pytest.mark.parametrize(
    ("command", "processes"),
    [
        (gunicorn(), 2),
        (gunicorn("--threads=4", "--preload"), 3),
        (gunicorn("--worker-class=gevent"), 2),
        (UWSGI, 3),
        ([*UWSGI, "--lazy-apps", "--threads=2"], 2),
    ],
    ids=["sync", "gthread preloaded", "gevent", "uwsgi", "uwsgi lazy"],
)
def test_workers_answer_a_capture_run_each_request_once_and_end_cleanly(site, command, processes):
    with start(site, [*RUN, *command], environment()) as server:
        wait_until(lambda: len(list(site.glob("prof/*.jsonl"))) == processes)
        ask = [*RUN[:3], "capture", "--config=acl.json", "--seconds=600"]
        with subprocess.Popen(ask, cwd=site, env=environment(), stdout=subprocess.PIPE) as asking:
            try:
                wait_until(lambda: recording(site) == processes)
                send_requests(server, 40)
                assert server.stop() == 0
                heading = asking.stdout.readline().decode()
            finally:
                asking.kill()
    assert heading == f"{processes} of {processes} workers answered.\n"
    assert sorted((site / "orders").read_text().split()) == sorted(f"/{n}" for n in range(40))
    assert "Traceback" not in server.log.read_text()
    assert (executions(site), len(captures(site / "prof"))) == ({"det": 40}, processes)


@needs_root
@pytest.mark.parametrize("how", ["hook", "run preloaded", "run"])
def test_a_server_that_drops_root_still_records(site, how):
    (site / "acl.json").write_text(json.dumps({"profiler": ON["profiler"] | {"output": "a/prof"}}))
    # Python may be installed where that user cannot read, so what the app needs is imported first.
    settings = (
        "import acl, subprocess, ge_prof.hooks._loaders.pyacl, encodings.idna, encodings.ascii\n"
    )
    if how == "hook":
        settings += 'post_fork, worker_exit = ge_prof.hooks.gunicorn("acl.json")'
    (site / "gunicorn.conf.py").write_text(settings)
    command = gunicorn(f"--user={NOBODY}", f"--group={NOBODY}", *["--preload"] * ("pre" in how))
    with start(site, command if how == "hook" else [*RUN, *command], environment()) as server:
        send_requests(server, 20)
        assert server.stop() == 0
    summary = report(site)
    assert (executions(site), summary["dropped"], summary["warnings"]) == ({"det": 20}, 0, [])
    assert (site.stat().st_uid, (site / "a/prof").stat().st_uid) == (0, NOBODY)


@needs_root
@pytest.mark.parametrize("case", ["another's files", "a subprocess"])
def test_a_folder_is_not_given_away_where_that_could_do_harm(site, case):
    (site / "prof").mkdir()
    drop = f"os.setuid({NOBODY})"
    if case == "a subprocess":
        drop = f"subprocess.run('/bin/true', preexec_fn=lambda: {drop})"
    else:
        (site / "prof/notes").touch()
    code = f"import ge_prof, os, subprocess; ge_prof.init({ON}); {drop}"
    subprocess.run([sys.executable, "-c", code], cwd=site, env=environment(), check=True)
    assert (site / "prof").stat().st_uid == 0


@needs_root
def test_workers_that_become_different_users_share_the_folder(site):
    for user in (NOBODY, NOBODY - 1):
        code = f"import ge_prof, os, pickle; ge_prof.init({ON}); pickle.dumps(os.setuid)\n"
        code += f"os.setuid({user}); ge_prof.stop(); ge_prof.start(); ge_prof.mark('x')"
        subprocess.run([sys.executable, "-c", code], cwd=site, env=environment(), check=True)
    assert [marker["count"] for marker in report(site)["markers"]] == [2]


@pytest.mark.parametrize("order", ["ours first", "theirs first"])
def test_opentelemetry_and_ge_prof_both_work_in_either_order(site, order):
    theirs = [BIN / "opentelemetry-instrument", "--"]
    launchers = [*RUN, *theirs] if order == "ours first" else [*theirs, *RUN]
    code = "import app, opentelemetry.trace as t; print(type(t.get_tracer_provider()).__name__)"
    off = {f"OTEL_{kind}_EXPORTER": "none" for kind in ("TRACES", "METRICS", "LOGS")}
    command = [*launchers, sys.executable, "-c", code]
    assert subprocess.check_output(command, cwd=site, env=environment(off)) == b"TracerProvider\n"
    assert loads("name", folder=site) == [("det",)]
