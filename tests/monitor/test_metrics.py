"""Prometheus's counters never fall, overshoot or change their labels, whatever the folder does."""

import contextlib
import errno
import fcntl
import http.client
import os
import re
import shutil
import socket
import subprocess
import sys
import threading
from pathlib import Path

import pytest

import ge_prof
from ge_prof.analysis._decode.sources import Sources
from ge_prof.analysis._output import metrics as output
from ge_prof.analysis._output.tallies import Tallies
from ge_prof.cli import main
from ge_prof.cli._views import scrapes
from helpers import OFF, wait_until
from isolation import in_fork
from monitored import metrics, parse_metrics, pretend, totals
from served_apps import GE_PROF

isolated = pytest.mark.isolated
REQUESTS, RUNS = (f"ge_prof_{kind}_duration_seconds_count" for kind in ("request", "execution"))
COMMANDS = [["slow"], ["top", "--once"], ["metrics"], ["report"]]


def serve(*routes, **options):
    with ge_prof.profiling(OFF, monitor=True, **options):
        for route in routes:
            pretend(route, 0.01)


def counted(name, **options):
    return {key[1]: value for key, value in metrics(**options).items() if key[0] == name}


def prune():
    """Every dead worker's totals go into the archive."""
    old = list(Path("prof").glob("*.[0-9].totals"))
    with max(old, key=os.path.getmtime).open("ab") as newest:
        newest.write(bytes(10**6))
    with ge_prof.profiling(OFF, folder_limit="1MB"):
        wait_until(lambda: not any(path.exists() for path in old))


@isolated
def test_a_new_version_adds_to_its_models_series_and_a_namesake_gets_its_own():
    def deploy(path, runs):
        Path(path).parent.mkdir(parents=True)
        Path(path).write_text(path * 99)
        with ge_prof.profiling(OFF, monitor=True):
            with ge_prof.model_load(path) as load:
                load.model_id = 1
            for _ in range(runs):
                with ge_prof.execute(1):
                    pass

    in_fork(deploy, "blue/1/det.om", 100)
    assert counted(RUNS) == {"det": 100}
    in_fork(deploy, "blue/2/det.om", 10), in_fork(deploy, "alpha/det.om", 1)
    assert counted(RUNS) == {"det": 110, "alpha/det": 1}
    prune()
    assert counted(RUNS) == {"det": 110, "alpha/det": 1}


@isolated
def test_more_names_than_one_worker_may_have_outlast_pruning():
    routes = [f"/{number}" for number in range(1500)]
    in_fork(serve, *routes[:750]), in_fork(serve, *routes[750:])
    prune()
    assert counted(REQUESTS) == dict.fromkeys(routes, 1)


@isolated
def test_a_prune_during_a_scrape_neither_loses_nor_repeats_a_worker():
    in_fork(serve, "/a"), in_fork(serve, "/a")
    sources = Sources.of_monitors(["prof"])
    prune()
    samples = [s for family in output.metrics(sources, Tallies()) for s in family.samples]
    assert [sample.value for sample in samples if sample.name == REQUESTS] == [2]


@isolated
def test_an_emptied_folder_loses_no_live_worker_and_a_listener_no_dead_one():
    in_fork(serve, "/dead")
    with ge_prof.profiling(OFF, monitor=True):
        pretend("/live", 0.01)
        assert counted(REQUESTS, tallies=(tallies := Tallies())) == {"/dead": 1, "/live": 1}
        for path in Path("prof").iterdir():
            path.unlink()
        pretend("/live", 0.01)
        wait_until(lambda: list(Path("prof").glob("*.jsonl")))
        assert counted(REQUESTS, tallies=tallies) == {"/dead": 1, "/live": 2}
        assert metrics()["ge_prof_workers",] == 1


def read_beside_an_unreadable_file(suffix):
    in_fork(serve, "/a")
    with ge_prof.profiling(OFF, monitor=True):
        pretend("/b", 1)
        wait_until(totals)
        os.environ["CLOCK_STEP"] = "120"
        wait_until(lambda: list(Path("prof").glob("*.minutes")))
    victim = str(min(Path("prof").resolve().glob(f"*.{suffix}")))

    def refuse(event, arguments):
        if event == "open" and os.path.abspath(str(arguments[0])) == victim:
            raise PermissionError(errno.EACCES, "Permission denied", victim)

    sys.addaudithook(refuse)  # since root may read any file
    assert [main([*command, "prof"]) for command in COMMANDS] == [0] * len(COMMANDS)


@pytest.mark.parametrize("suffix", ["totals", "jsonl", "minutes"])
def test_an_unreadable_file_stops_no_command(isolated, preload, suffix):
    isolated(read_beside_an_unreadable_file, suffix, env={"LD_PRELOAD": preload("stepped_clock")})


@isolated
def test_the_commands_need_no_locks():
    def refuse(*arguments):
        raise OSError(errno.ENOLCK, "No locks available")

    with ge_prof.profiling(OFF, monitor=True):
        pretend("/a", 1)
        fcntl.fcntl = refuse
        assert [main([*command, "prof"]) for command in COMMANDS] == [0] * len(COMMANDS)
        assert metrics()["ge_prof_workers",] == 1


def test_control_characters_in_a_name_stay_text(isolated, cli):
    isolated(serve, "/a\x1b[2J\r\n")
    printed = cli("metrics", "prof").stdout
    assert "\x1b" not in printed and "\r" not in printed
    assert parse_metrics(printed)[REQUESTS, "/a\\x1b[2J\\r\n"] == 1


def scrape(port):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=30)) as link:
        link.request("GET", "/metrics")
        response = link.getresponse()
        return response.status, response.read().decode()


def test_a_listener_says_why_it_has_no_figures_and_outlasts_idle_clients(isolated, tmp_path):
    (tmp_path / "prof").mkdir()
    command = [*GE_PROF, "metrics", "prof", "--listen=0"]
    with contextlib.ExitStack() as stack:
        listener = subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True)
        stack.enter_context(listener), stack.callback(listener.kill)
        port = int(re.search(r":(\d+)/", listener.stderr.readline())[1])
        status, text = scrape(port)
        assert status == 503 and 'set "monitor": true' in text
        isolated(serve, "/a")
        idle = [
            stack.enter_context(socket.create_connection(("127.0.0.1", port), 30))
            for _ in range(40)
        ]
        assert parse_metrics(scrape(port)[1])[REQUESTS, "/a"] == 1
        idle[0].settimeout(5)  # which is less than it would be allowed alone
        assert idle[0].recv(1) == b""
        shutil.rmtree(tmp_path / "prof")
        assert scrape(port)[0] == 503


def test_a_listener_hangs_up_on_a_client_that_dawdles(monkeypatch):
    monkeypatch.setattr(scrapes, "LONGEST_SECONDS", 0.1)
    with scrapes.ScrapeServer("127.0.0.1", 0, None) as server:
        threading.Thread(target=server.handle_request).start()
        with socket.create_connection(server.server_address, 5) as client:
            client.send(b"GE")
            while client.recv(1000):
                pass
            assert client.recv(1) == b""


@isolated
def test_a_listener_keeps_what_was_deleted_by_hand_through_a_later_prune():
    in_fork(serve, "/gone")
    assert counted(REQUESTS, tallies=(tallies := Tallies())) == {"/gone": 1}
    shutil.rmtree("prof")
    in_fork(serve, "/new"), in_fork(serve, "/new")
    prune()
    assert counted(REQUESTS, tallies=tallies) == {"/gone": 1, "/new": 2}
