"""`ge-prof run`.

It refuses a config only where `init` would, with status 1; a command that cannot be run gives
126 or 127.
"""

from __future__ import annotations

import argparse
import itertools
import os
import re
import shutil
import signal
import sys
from pathlib import Path

import ge_prof
from ge_prof._in_process.describe import describe_config, first_error
from ge_prof._in_process.errors import CollectorError, ConfigError
from ge_prof.cli._checks import programs
from ge_prof.cli._checks.machine import collector_facts, folder_facts
from ge_prof.cli._views.plain import printable

PACKAGE = Path(ge_prof.__file__).parent
PYTHON = re.compile(r"python[\d.]*")
FLAGS = re.compile(r"-([^-cmWX]*)")  # those letters take the rest as their value
NOT_RUNNABLE, NOT_FOUND = 126, 127  # as a shell has them


def _refuse_what_init_would(path: str) -> None:
    config = describe_config(path)
    if error := first_error(path, config):
        raise ConfigError(error)
    folders = {"journal": config["journal"]}
    if (config["on"] and not config["attach"]) or (
        not config["journal"] and (config["watch"] or config["attach"] or config["monitor"])
    ):
        folders["output"] = config["output"]
    for key, folder in folders.items():
        if folder and (trouble := folder_facts(folder)["trouble"]):
            raise ConfigError(f"{path}: cannot use the {key} folder {folder}: {trouble}")
    if config["on"] or config["attach"]:
        collector = collector_facts(config["collector"])
        if collector["name"] is None:
            raise CollectorError(collector["note"])


def _given(name: str) -> str | None:
    """A variable as it was when we started. Python may set LC_CTYPE, and some launchers'
    sitecustomize take themselves out of PYTHONPATH."""
    entries = os.fsdecode(Path("/proc/self/environ").read_bytes()).split("\0")
    return next((e.partition("=")[2] for e in entries if e.startswith(f"{name}=")), None)


def _restore_signals() -> None:
    """Python ignores these two, and forgets what it was given; exec would keep that. systemd gives
    a service SIGPIPE ignored, and a shell does not."""
    is_service = "INVOCATION_ID" in os.environ and not any(map(os.isatty, range(3)))
    signal.signal(signal.SIGPIPE, signal.SIG_IGN if is_service else signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)


def _python_command(command: list[str]) -> list[str]:
    """The interpreter and its arguments, from the command or its #! line; or nothing."""
    program = shutil.which(command[0])
    if program and not PYTHON.fullmatch(Path(program).name) and os.access(program, os.R_OK):
        with open(program, "rb") as file:
            line = os.fsdecode(file.readline(256))
        command = line[2:].split() if line.startswith("#!") else []
    return list(itertools.dropwhile(lambda word: not PYTHON.fullmatch(Path(word).name), command))


def _why_not_hooked(command: list[str]) -> str | None:
    python, *words = _python_command(command) or [""]
    flags: set[str] = set()
    takes_value = False
    for word in words:
        match = FLAGS.match(word)
        flags |= set(match[1] if match else "")
        if word in ("-c", "-m") or not (word.startswith("-") or takes_value):
            break
        takes_value = word in ("-W", "-X")
    if "S" in flags:
        return "-S skips Python's start-up hooks; drop it, or call ge_prof.instrument() and init()"
    python = python or next((w for w in command if PYTHON.fullmatch(Path(w).name)), "")
    ours = Path(shutil.which(python) or python).parent == Path(sys.executable).parent
    if flags & {"I", "E"} and not ours:
        return "with -I or -E it needs a ge_prof of its own; install one, or drop that flag"
    if any(word.startswith("PYTHONPATH=") for word in command) and not ours:
        return "it replaces PYTHONPATH; set that before ge-prof run, or install ge_prof for it"
    return None


def _environment(config: str) -> dict[str, str]:
    search = [str(PACKAGE / "hooks/_startup"), _given("PYTHONPATH")]
    ours = [PACKAGE.parent, Path(str(sys.modules["_cffi_backend"].__file__)).parent]
    env = {name: value for name, value in os.environ.items() if name != "LC_CTYPE"}
    env |= {} if (locale := _given("LC_CTYPE")) is None else {"LC_CTYPE": locale}
    return env | {
        "PYTHONPATH": os.pathsep.join(filter(None, search)),
        "GE_PROF_CONFIG": os.path.abspath(config),  # not resolved: a symlink may be swapped
        "GE_PROF_RUN_FOLDER": os.getcwd(),
        "GE_PROF_RUN_PATH": os.pathsep.join(map(str, ours)),
    }


def run(options: argparse.Namespace) -> int:
    command = options.program[1:] if options.program[:1] == ["--"] else options.program
    if not command or not command[0]:
        options.usage_error("give the command to run, after --")
    _refuse_what_init_would(options.config)
    program = programs.inspect(command[0])
    is_native = program.links_acl if options.native is None else options.native
    env = _environment(options.config) | (programs.environment() if is_native else {})
    if program.why_not_hooked and options.native is not False:
        why: str | None = program.why_not_hooked
        print(f"ge-prof: cannot hook {printable(command[0])}: {why}", file=sys.stderr)
    elif why := _why_not_hooked(command):
        print(f"ge-prof: {printable(command[0])} may not be profiled: {why}", file=sys.stderr)
    _restore_signals()
    try:
        os.execvpe(command[0], command, env)
    except OSError as error:
        print(f"ge-prof: cannot run {printable(command[0])}: {error.strerror}", file=sys.stderr)
        return NOT_FOUND if isinstance(error, FileNotFoundError) else NOT_RUNNABLE
