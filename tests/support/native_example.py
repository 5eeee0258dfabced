"""Takes the C++ example through its life. As a script, it needs only the standard library:

python native_example.py COMMAND...
"""

import contextlib
import json
import os
import re
import signal
import socket
import struct
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

CONFIG = {
    "profiler": {"switch": "off", "output": "prof"},
    "ge_prof": {"watch": True, "monitor": True},
}
INPUT, MODEL = b"sixteen bytes in", b"IMOD" + bytes(252)
STATE, FAILED_LOADS_AT, COUNTS, COUNT_AT = 1, 40, 2, 12  # in c_src/recorder/monitor/records.h


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return result


class Example:
    def __init__(self, process, folder):
        self.process, self.folder = process, folder
        wait_until(lambda: self.log().count("is ready") == 2 or process.poll() is not None)
        assert process.poll() is None, self.log()
        self.port = int(re.search(r"127.0.0.1:(\d+)", self.log())[1])

    def log(self):
        return (self.folder / "log").read_text()

    def send(self, model, body):
        client = socket.create_connection(("127.0.0.1", self.port), 60)
        client.sendall(
            f"POST /infer/{model} HTTP/1.0\r\nContent-Length: 16\r\n\r\n".encode() + body
        )
        return client

    def infer(self, model, body=INPUT):
        with self.send(model, body) as client, client.makefile("rb") as response:
            return response.read().partition(b"\r\n\r\n")[2]

    def traffic(self, count):
        with ThreadPoolExecutor(4) as pool:
            assert set(pool.map(self.infer, ["det"] * count)) == {INPUT}

    def swap(self):
        (self.folder / "new").write_bytes(MODEL + b"more")
        os.utime(self.folder / "new", (1, 1))
        os.replace(self.folder / "new", self.folder / "models/det.om")

    def stop(self):
        self.process.terminate()
        assert self.process.wait(60) == 0, self.log()


@contextlib.contextmanager
def started(folder, command, env):
    """Two workers of three threads, with one model that loads and one that does not."""
    (folder / "models").mkdir()
    (folder / "models/det.om").write_bytes(MODEL)
    (folder / "models/broken.om").write_bytes(b"junk")
    (folder / "acl.json").write_text(json.dumps(CONFIG))
    with (folder / "log").open("w") as log:
        words = [*command, "models", "0", "2", "3"]
        process = subprocess.Popen(words, cwd=folder, env=env, stderr=log, start_new_session=True)
    try:
        yield Example(process, folder)
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def numbers(folder, wanted, offset):
    """One field of each record of that type in the totals."""
    for data in map(Path.read_bytes, folder.glob("prof/*.totals")):
        while data:
            kind, size = struct.unpack_from("<6xHI", data)
            yield from struct.unpack_from("<Q", data, offset) if kind == wanted else ()
            data = data[size:]


def main(command):
    folder = Path.cwd()

    def events():
        lines = (x for p in folder.glob("prof/*.jsonl") for x in p.read_text().splitlines())
        return re.findall(r'"event":"(\w+)"', "".join(lines))

    with started(folder, command, os.environ | {"GE_PROF_CONFIG": "acl.json"}) as example:
        request = {"id": "first", "seconds": 0.3, "deadline_ns": 9e18}
        (folder / "request").write_text(json.dumps(request))
        os.replace(folder / "request", folder / "prof/ge_prof_request.json")
        example.swap()
        sent = 0
        while events().count("capture_close") < 2:
            example.traffic(20)
            sent += 20
            assert sent < 10**5, example.log()
        example.stop()
    assert sum(numbers(folder, COUNTS, COUNT_AT)) == sent + 2  # and each failed load's code
    assert list(numbers(folder, STATE, FAILED_LOADS_AT)) == [1, 1]
    assert "Sanitizer" not in example.log() and "ge_prof" not in example.log(), example.log()


if __name__ == "__main__":
    main(sys.argv[1:])
