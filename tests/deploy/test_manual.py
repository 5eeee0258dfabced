"""The manual's commands run, and its links lead somewhere."""

import os
import re
import socket
import subprocess
import sys

import pytest

from helpers import ROOT
from isolation import environment
from prometheus import program


@pytest.mark.alone
def test_the_tutorial_finds_the_line_and_its_gate_catches_the_lists_return(tmp_path):
    program("curl")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.S)
    env = environment({"PATH": f"{sys.prefix}/bin:{os.environ['PATH']}", "no_proxy": "localhost"})
    script = "".join(blocks).replace("8000", port)
    result = subprocess.run(
        ["bash", "-ec", script], cwd=tmp_path, env=env, capture_output=True, text=True, timeout=120
    )
    assert result.returncode == 0, result.stdout + result.stderr
    assert "acl.json" not in result.stderr
    assert re.search(r"long  GET /count .* in count_known \(app.py:7\)", result.stdout)
    verdicts = re.findall(r"GET /count +request p50.* (improved|REGRESSED)", result.stdout)
    assert verdicts == ["improved", "REGRESSED"]
    assert result.stdout.endswith("The gate failed with status 1\n")


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", x.lower()).replace(" ", "-") for x in headings}


def test_every_link_leads_to_a_file_and_a_heading():
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    links = [
        (page.parent / path if path else page, anchor)
        for page in pages
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text())
    ]
    assert [(x, a) for x, a in links if not x.exists() or (a and a not in anchors(x))] == []
    assert set(pages[1:]) <= {path.resolve() for path, _ in links}
