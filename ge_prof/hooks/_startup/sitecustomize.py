"""Runs as each Python process below `ge-prof run` starts, whichever Python that is. So it keeps to
syntax that any Python 3 takes."""

import importlib
import os
import sys


def _run_the_users_own() -> None:
    here = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != here]
    ours = sys.modules.pop("sitecustomize")
    try:
        importlib.import_module("sitecustomize")
    except ImportError as error:
        if error.name != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", ours)


def _hook() -> None:
    """A Python that lacks ge_prof borrows it, for this import alone, from the one that ran us."""
    borrowed = [p for p in os.environ.get("GE_PROF_RUN_PATH", "").split(os.pathsep) if p]
    own_path = sys.path[:]
    sys.path.extend(borrowed)
    try:
        import ge_prof
        from ge_prof import _process

        _process.arm(os.environ["GE_PROF_CONFIG"])
        ge_prof.instrument()
    except Exception as error:
        sys.stderr.write("ge_prof: " + sys.executable + " is not profiled: " + repr(error) + "\n")
    finally:
        sys.path[:] = own_path


if __name__ == "sitecustomize":
    try:
        _run_the_users_own()
    finally:
        if os.environ.get("GE_PROF_CONFIG"):
            _hook()
