"""Hooks the process, unless this is a subinterpreter: ge_prof's state is the whole process's.

It is installed beside ge_prof_run.pth, since importing anything of the package would be too late.
Any Python 3 may run it.
"""

import _signal  # type: ignore[import-not-found]


def _is_main_interpreter() -> bool:
    """No signal has that number, but Python first checks who is asking."""
    try:
        _signal.signal(0, None)
    except ValueError as error:
        return "main thread" not in str(error)
    return True


def hook() -> None:
    if _is_main_interpreter():
        __import__("ge_prof.hooks._startup.hook")
