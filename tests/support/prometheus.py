"""A real Prometheus that scrapes `ge-prof metrics`."""

import contextlib
import http.client
import json
import os
import re
import shutil
import socket
import subprocess
import urllib.parse
import urllib.request

import pytest

from served_apps import ENV, GE_PROF

DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def program(name):
    if not (path := shutil.which(name)):
        assert not os.environ.get("CI"), f"CI must have {name}"
        pytest.skip(f"needs {name} on PATH")
    return path


@contextlib.contextmanager
def running(command, folder):
    with subprocess.Popen(
        command, cwd=folder, env=ENV, stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def scraping(folder):
    """Gives the function that runs a query, and returns its values; or None if it is refused."""
    prometheus = program("prometheus")
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"

    def query(expression):
        url = f"http://{address}/api/v1/query?query={urllib.parse.quote(expression)}"
        with contextlib.suppress(OSError, http.client.HTTPException), DIRECT.open(url) as answer:
            return [float(row["value"][1]) for row in json.load(answer)["data"]["result"]]

    with running([*GE_PROF, "metrics", "prof", "--listen=0"], folder) as exporter:
        said = exporter.stderr.readline()
        target = re.fullmatch(r"Serving http://(127.0.0.1:\d+)/metrics\n", said)[1]
        job = {"job_name": "ge_prof", "scrape_interval": "500ms"}
        job["static_configs"] = [{"targets": [target]}]
        (folder / "prometheus.yml").write_text(json.dumps({"scrape_configs": [job]}))
        flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", "--log.level=error"]
        with running([prometheus, *flags, f"--web.listen-address={address}"], folder):
            yield query
