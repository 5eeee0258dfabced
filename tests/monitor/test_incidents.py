"""Incidents in a real server with no change to its code, and what `ge-prof slow` says of each."""

import contextlib
import json
import os
import re
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from browser import opened
from ge_prof.cli._views.words import why
from helpers import LOADERS, OFF, ROOT, report, wait_until
from isolation import environment
from live_server import serve
from monitored import kept, metrics, served
from om_files import write_om
from toy_models import write_model

pytestmark = pytest.mark.xdist_group("incidents")
APPS = Path(__file__).with_name("apps")
TRACE = "4bf92f3577b34da6a3ce929d0e0e4736"


class Site:
    def __init__(self, folder, server):
        self.folder, self.server = folder, server

    def get(self, path, name=None, **headers):
        with contextlib.closing(self.server.connect()) as connection:
            connection.request(
                "GET", path, headers=headers | ({"X-Request-ID": name} if name else {})
            )
            response = connection.getresponse()
            response.read()
            return response.status

    def kept(self, name, result=None):
        return kept(name, self.folder, result)


@contextlib.contextmanager
def started(folder):
    for name, layers in {"rerank": 16, "cold": 16, "big": 300}.items():
        write_model(folder / f"{name}.onnx", 256, layers)
    write_om(folder / "decoder.om")
    (folder / "acl.json").write_text(json.dumps(OFF | {"ge_prof": {"monitor": True}}))
    env = environment({"PYTHONPATH": f"{LOADERS}:{APPS}"})
    with serve(folder, config="acl.json", app="incidents:app", env=env) as server:
        server.wait_for_workers(1)
        site = Site(folder, server)
        site.get("/run/rerank")
        yield site


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with started(tmp_path_factory.mktemp("incidents")) as running:
        yield running


@pytest.mark.alone
def test_a_big_input(site):
    site.get("/run/rerank?rows=12000", "big")
    request = site.kept("big")
    assert (request["route"], request["cause"]) == ("GET /run/{name}", "execution")
    assert re.match(r"rerank ran [\d.]+ m?s on 12000×256", why(request))


@pytest.mark.alone
def test_a_first_run(site):
    site.get("/run/cold?rows=12000", "cold")
    assert "on 12000×256, its first run" in why(site.kept("cold"))


@pytest.mark.alone
def test_a_collection(site):
    site.get("/collect", "junk")
    assert site.kept("junk")["cause"] == "gc"
    assert why(site.kept("junk")).startswith("garbage collection, ")


def test_a_blocked_loop_has_a_victim_at_the_door_and_none_in_a_longer_wait(site):
    with ThreadPoolExecutor() as pool:
        pool.submit(site.get, "/health?wait=2", "long")
        site.kept("long", "unfinished")
        pool.submit(site.get, "/block", "blocker")
        wait_until((site.folder / "blocking").exists)
        site.get("/health", "late")
    assert why(site.kept("blocker")).startswith("its own code held the event loop for 5")
    assert site.kept("late")["cause"] == "event_loop"
    assert "request blocker held the event loop for" in why(site.kept("late"))
    assert "event loop" not in why(site.kept("long"))


@pytest.mark.alone
def test_a_batchers_queue(site):
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(site.get, ["/batched"] * 3, ["q1", "q2", "q3"]))
    last = max(map(site.kept, ["q1", "q2", "q3"]), key=lambda request: request["duration_ns"])
    assert last["cause"] == "execution"
    assert re.match(r"rerank ran \d times, .* as shared work", why(last))


@pytest.mark.alone
def test_a_hot_swap(site):
    site.get("/swap", "swap")
    assert site.kept("swap")["cause"] == "load" and why(site.kept("swap")).startswith(
        "loading big, "
    )


def test_a_failure(site):
    assert (site.get("/run/rerank?width=3", "bad"), site.get("/busy", "busy")) == (500, 503)
    assert why(site.kept("bad")) == "failed in rerank on 1×3: InvalidArgument"
    assert (site.kept("busy")["result"], site.kept("busy")["error"]) == ("failed", "status 503")


def test_a_stream_lasts_until_its_end_and_not_through_background_work(site):
    site.get("/stream", traceparent=f"00-{TRACE}-00f067aa0ba902b7-01")
    assert 0.3e9 <= site.kept(TRACE)["duration_ns"] < 5e9


def test_a_stream_that_blocks_the_loop_and_raises_behind_a_middleware(site):
    site.get("/stream/broken", "broken")
    request = site.kept("broken")
    assert (request["result"], request["error"]) == ("failed", "ValueError")
    assert "its own code held the event loop" in why(request)


def test_a_server_error_does_not_last_through_background_work(site):
    site.get("/sorry", "sorry")
    assert site.kept("sorry")["duration_ns"] < 5e9


def test_the_wait_for_one_of_anyios_threads(site):
    site.get("/pooled", "pooled")
    assert "waiting for a thread" in why(site.kept("pooled"))


def test_routes_are_templates_and_no_users_data_is_stored(site):
    paths = ["/v1/users/alice?token=alice", "/shop/alice/users/alice", "/alice"]
    assert [site.get(path, Cookie="alice") for path in paths] == [200, 200, 404]
    routes = {"GET /v1/users/{user}", "GET /shop/{shop}/users/{user}", "(no route)"}
    wait_until(lambda: routes <= served(site.folder).keys())
    assert all(served(site.folder)[route] == (1, 0) for route in routes)
    assert not any(b"alice" in path.read_bytes() for path in site.folder.glob("prof/*.*json"))


def test_a_hang_that_holds_the_gil_shows_while_it_lasts_and_after_sigkill(tmp_path, cli):
    with started(tmp_path) as site, contextlib.closing(site.server.connect()) as connection:
        connection.request("GET", "/hang", headers={"X-Request-ID": "<b>r977"})
        request = site.kept("<b>r977", "unfinished")
        assert re.match(r"in decoder for .* so far", why(request))
        view = json.loads(cli("top", "prof", "--json").stdout)
        running = [(x["kind"], x["name"], x["alive"]) for x in view["running"]]
        assert running == [("request", "GET /hang", True), ("execution", "decoder", True)]
        assert view["served"][0]["rate"] > 0 and view["workers"][0]["resident_bytes"] > 10**7
        assert "Oldest in flight" in cli("top", "prof", "--once").stdout
        assert metrics(tmp_path)["ge_prof_in_flight", "request"] == 1
        os.kill(pid := request["pid"], signal.SIGKILL)
        wait_until(lambda: not report(tmp_path)["running"][0]["alive"])
    line = rf"[\d: -]+  <b>r977 +GET /hang +unfinished +in decoder for .* when pid {pid} died.*\n"
    assert re.fullmatch(line, cli("slow", "prof", "--top", "1", "--model", "decoder").stdout)
    assert metrics(tmp_path)["ge_prof_in_flight", "request"] == 0
    assert cli("slow", "prof", "--pid", "1").returncode == 1
    cli("report", "prof", "--html", "page.html")
    look_at_on_a_phone(tmp_path / "page.html")


def look_at_on_a_phone(path):
    with opened(path, 390) as page:
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        assert "<b>r977" in page.locator(".request h3").first.text_content()
        assert page.locator(".plot .period").count() and page.locator(".plot .load").count()
        heights = page.locator("td:not(.long)").evaluate_all("all => all.map(x => x.offsetHeight)")
        assert max(heights) < 40  # one line each


@pytest.mark.alone
def test_the_demo_prints_the_loads_and_blames_the_big_input_and_the_pattern(tmp_path):
    command = [sys.executable, ROOT / "tools/demo_traffic.py"]
    output = subprocess.check_output(command, env=environment({"TMPDIR": tmp_path}), text=True)
    assert len(re.findall(r"(classifier|detector) .* ok\b", output)) == 4
    assert re.search(r"POST /infer/{name} .*usually .* detector ran .* on 4096×256", output)
    assert re.search(r"POST /words .*usually .* in is_sentence \(server.py:", output)
