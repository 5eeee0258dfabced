"""Parses the command line. Each command is a module, imported only when it is run."""

from __future__ import annotations

import argparse
import atexit
import gc
import importlib
import io
import math
import os
import signal
import sys
from collections.abc import Callable, Sequence

from ge_prof._in_process.errors import Error
from ge_prof._in_process.native import VERSION
from ge_prof.cli._filters import add_filters
from ge_prof.cli._orders.order import MAX_SECONDS
from ge_prof.cli._views.plain import printable

MAX_TOP, MAX_PORT = 100_000, 65535
OBJECTS_BETWEEN_COLLECTIONS = 200_000  # a reading makes many small ones, and few cycles
FORMATS = ["trace", "csv", "parquet", "op-summary", "speedscope", "otlp"]
FOLDERS_HELP = "a capture or an export of the vendor's, or any folder above those and journals"


def _seconds(text: str) -> float:
    try:
        seconds = float(text.strip().removesuffix("s"))
    except ValueError:
        seconds = 0
    if not 0 < seconds <= MAX_SECONDS:
        raise argparse.ArgumentTypeError(f"give a number above 0 and up to {MAX_SECONDS}")
    return seconds


def _percent(text: str) -> float:
    try:
        percent = float(text.strip().rstrip("%％"))
    except ValueError:
        percent = -1
    if not 0 <= percent < math.inf or (0 < percent < 1 and text.strip()[-1] not in "%％"):
        raise argparse.ArgumentTypeError("give a percentage, such as 20%")
    return percent


def _count(text: str) -> int:
    if not text.strip().isdecimal() or not 0 < int(text[:12]) <= MAX_TOP:
        raise argparse.ArgumentTypeError(f"give a whole number from 1 to {MAX_TOP}")
    return int(text)


def _address(text: str) -> tuple[str, int]:
    host, _, port = text.strip().replace("：", ":").rpartition(":")
    if not port.isdecimal() or int(port[:12]) > MAX_PORT:
        raise argparse.ArgumentTypeError("give a port, or a host and a port, such as 0.0.0.0:9464")
    return host.strip("[]") or "127.0.0.1", int(port)


def _add_monitors_commands(command: Callable[[str, str], argparse.ArgumentParser]) -> None:
    slow = command("slow", "list slow, failed and hung requests, and where their time went")
    top = command("top", "watch all workers' rates, latencies, memory and work in flight")
    metrics = command("metrics", "give all workers' metrics in Prometheus's text format")
    for parser in (slow, top, metrics):
        parser.add_argument("folders", nargs="+", metavar="DIR", help="the output folder")
    slow.add_argument("--top", type=_count, metavar="N", help="only the N slowest")
    slow.add_argument("--id", type=str.strip, help="that request in full, with its stacks")
    slow.add_argument(
        "--route",
        type=str.strip,
        action="append",
        help='as in "POST /ask" or /ask; may be repeated',
    )
    slow.add_argument("--causes", action="store_true", help="total slow time by cause and line")
    slow.add_argument("--json", action="store_true", help="print them as JSON")
    add_filters(slow)
    top.add_argument("--once", action="store_true", help="print one view, and exit")
    top.add_argument("--json", action="store_true", help="print one view as JSON, and exit")
    metrics.add_argument(
        "--listen", type=_address, metavar="[HOST:]PORT", help="serve them; by default on loopback"
    )


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="ge-prof",
        description="Profiles programs that serve models on Ascend.",
        epilog="Exit status: 0 fine; 1 a finding, such as no data; 2 wrong usage.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"ge-prof {VERSION}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)

    check = command(
        "check", "say what is wrong with configs and models, and what would happen here"
    )
    check.add_argument("files", nargs="+", metavar="FILE", help="an acl.json or an .om file")
    check.add_argument("--nano", action="store_true", help="judge for CANN's nano collector")
    check.add_argument("--json", action="store_true", help="print everything as JSON")

    model = command("model", "show what is in OM files; and for two, what changed")
    model.add_argument("files", nargs="+", metavar="FILE", help="an .om file")
    model.add_argument("--json", action="store_true", help="print everything as JSON")

    config_help = "acl.json (default: $GE_PROF_CONFIG)"
    config = os.environ.get("GE_PROF_CONFIG") or None
    run = command("run", "run a command with its model loaders and its requests hooked")
    run.add_argument("--config", default=config, required=not config, help=config_help)
    run.add_argument(
        "--native",
        action=argparse.BooleanOptionalAction,
        help="also hook calls to ACL from C and C++; by default, if the command is linked to ACL",
    )
    run.add_argument("program", nargs=argparse.REMAINDER, metavar="-- COMMAND...")
    run.set_defaults(usage_error=run.error)

    capture = command("capture", 'ask the live workers of a config with "watch" for a capture')
    capture.add_argument("--config", default=config, required=not config, help=config_help)
    capture.add_argument("--seconds", type=_seconds, required=True, metavar="N", help="how long")

    _add_monitors_commands(command)

    report = command("report", "show what captures and journals hold")
    report.add_argument("folders", nargs="+", metavar="DIR", help=FOLDERS_HELP)
    report.add_argument("--json", action="store_true", help="print everything as JSON")
    report.add_argument("--html", metavar="FILE", help="also write one self-contained page")

    export = command("export", "write a timeline, tables or stacks, or send requests as traces")
    export.add_argument("folders", nargs="+", metavar="DIR", help=FOLDERS_HELP)
    export.add_argument("--format", choices=FORMATS, required=True)
    export.add_argument(
        "-o",
        "--output",
        metavar="OUT",
        help="a folder for tables; a URL for otlp (default: $OTEL_EXPORTER_OTLP_ENDPOINT); "
        "and else a file, which for a trace is compressed if it ends in .gz",
    )
    export.add_argument("--follow", action="store_true", help="keep sending new ones, each once")
    export.add_argument(
        "--state", metavar="FILE", help="where --follow notes what it has sent (default: in DIR)"
    )

    diff = command("diff", "compare two runs, model by model")
    diff.add_argument("old", metavar="OLD", help=FOLDERS_HELP)
    diff.add_argument("new", metavar="NEW", help="the same, for the run under test")
    diff.add_argument(
        "--fail-over",
        type=_percent,
        metavar="PERCENT",
        help="exit 1 if a model is slower by more than this, as in 20%%, or newly fails",
    )
    diff.add_argument("--json", action="store_true", help="print everything as JSON")
    for reading in (report, export, diff):
        add_filters(reading)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs the command, and returns its exit status."""
    if "run" not in (sys.argv[1:2] if arguments is None else arguments[:1]):
        # numpy's import would start a spinning thread on each core, for algebra that we never do.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
        atexit.register(gc.freeze)  # or Python would search every module for cycles, to no end
    options = _parser().parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status: int = importlib.import_module(f"ge_prof.cli._commands.{options.command}").run(
            options
        )
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except (Error, OSError) as error:
        print(f"ge-prof: {printable(str(error))}", file=sys.stderr)
        return 1
    return status
