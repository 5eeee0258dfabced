"""`ge-prof run`."""

from __future__ import annotations

import argparse
import os
import signal
import sys
from pathlib import Path

import ge_prof
from ge_prof._describe import describe_config, first_error
from ge_prof._errors import CollectorError, ConfigError
from ge_prof.cli._check_machine import collector_facts, folder_facts
from ge_prof.cli._plain import printable

PACKAGE = Path(ge_prof.__file__).parent
NOT_RUNNABLE, NOT_FOUND = 126, 127  # as a shell has them


def _refuse_what_init_would(path: str) -> None:
    config = describe_config(path)
    if error := first_error(path, config):
        raise ConfigError(error)
    folders = {"journal": config["journal"]}
    if (config["on"] and not config["attach"]) or (
        not config["journal"] and (config["watch"] or config["attach"])
    ):
        folders["output"] = config["output"]
    for key, folder in folders.items():
        if folder and (trouble := folder_facts(folder)["trouble"]):
            raise ConfigError(f"{path}: cannot use the {key} folder {folder}: {trouble}")
    if config["on"] or config["attach"]:
        collector = collector_facts(config["collector"])
        if collector["name"] is None:
            raise CollectorError(collector["note"])


def _environment(config: str) -> dict[str, str]:
    search = [str(PACKAGE / "hooks/_startup"), os.environ.get("PYTHONPATH")]
    ours = [PACKAGE.parent, Path(str(sys.modules["_cffi_backend"].__file__)).parent]
    return os.environ | {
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
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and exec keeps that
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvpe(command[0], command, _environment(options.config))
    except OSError as error:
        print(f"ge-prof: cannot run {printable(command[0])}: {error.strerror}", file=sys.stderr)
        return NOT_FOUND if isinstance(error, FileNotFoundError) else NOT_RUNNABLE
