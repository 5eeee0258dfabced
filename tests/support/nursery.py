"""An interpreter that has done the slow imports, and forks a child for each Python command line.

    python nursery.py MODULE...

imports those modules, and the whole of any sub-package of ge_prof among them. Then it reads jobs
from `isolation`, one JSON object a line, and answers each with the child's pid and then its status.
"""

import atexit
import ctypes
import gc
import importlib
import json
import os
import pkgutil
import runpy
import sys
import threading
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def preload(names):
    own_path = sys.path[:]
    sys.path += [str(ROOT / "tests"), str(ROOT / "tools")]
    for name in names:
        module = importlib.import_module(name)
        if name.startswith("ge_prof."):
            for below in pkgutil.walk_packages(module.__path__, f"{name}."):
                importlib.import_module(below.name)
    sys.path[:] = own_path
    gc.freeze()  # or a collection in a child would copy every page


def wait_for_a_job():
    """Returns only in a child. The nursery itself ends when its parent does."""
    for line in sys.stdin:
        if (child := os.fork()) == 0:
            return json.loads(line)
        print(child, flush=True)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
    os._exit(0)


def move_in(job):
    os.setsid()
    with open(os.devnull) as nothing, open(job["out"], "ab") as out, open(job["err"], "ab") as err:
        for standard, file in enumerate([nothing, out, err]):
            os.dup2(file.fileno(), standard)
    os.chdir(job["cwd"])
    os.environ.clear()
    os.environ.update(job["env"])
    time.tzset()


def run(words):
    """Does what `python SCRIPT ...` or `python -m MODULE ...` would, and returns the status."""
    search = [os.path.abspath(x) for x in os.environ.get("PYTHONPATH", "").split(":") if x]
    try:
        if words[0] == "-m":
            sys.argv, sys.path[:1] = words[1:], [os.getcwd(), *search]
            runpy.run_module(words[1], run_name="__main__", alter_sys=True)
        else:
            sys.argv, sys.path[:1] = words, [os.path.dirname(words[0]), *search]
            runpy.run_path(words[0], run_name="__main__")
    except SystemExit as stop:
        if isinstance(stop.code, str):
            raise
        return stop.code or 0
    return 0


def leave(status):
    """Python's exit and then C's, but for freeing each object, which outlasts most tests."""
    threading._shutdown()
    atexit._run_exitfuncs()
    sys.stdout.flush()
    sys.stderr.flush()
    ctypes.PyDLL(None).exit(status)


if __name__ == "__main__":
    preload(sys.argv[1:])
    job = wait_for_a_job()
    move_in(job)
    if job["fresh"]:
        os.execv(sys.executable, [sys.executable, *job["words"]])
    leave(run(job["words"]))
