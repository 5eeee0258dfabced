"""Measures ge_prof beside its peers, and prints the tables of docs/performance.md.

Exits 1 if a goal is missed.
"""

from __future__ import annotations

import argparse
import importlib
import tempfile
from pathlib import Path

BENCHMARKS = [
    "startup",
    "markers",
    "monitor",
    "stacks",
    "native",
    "server",
    "vllm",
    "direct",
    "history",
    "analysis",
    "scale",
]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(BENCHMARKS)}")
    parser.add_argument(
        "--msprof",
        type=Path,
        metavar="PATH",
        help="the vendor's msprof.py, as the peer of analysis",
    )
    options = parser.parse_args()
    if unknown := set(options.names) - set(BENCHMARKS):
        parser.error(f"no such benchmark: {', '.join(sorted(unknown))}")
    missed = False
    for name in options.names or BENCHMARKS:
        print(f"\n{name}\n\n| What | Ours | Beside | Ratio | Goal |\n|---|---|---|---|---|")
        with tempfile.TemporaryDirectory() as folder:
            for result in importlib.import_module(f"benchmarks.{name}").run(Path(folder), options):
                print(result.row(), flush=True)
                missed |= result.missed
    return int(missed)


if __name__ == "__main__":
    raise SystemExit(main())
