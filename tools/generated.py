"""What the generators share."""

import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def write_or_check(target: str, text: str) -> None:
    """Writes the file, or with --check on the command line, exits 1 if it differs."""
    if "--check" not in sys.argv[1:]:
        (ROOT / target).write_text(text)
    elif (ROOT / target).read_text() != text:
        sys.exit(f"{target} is out of date; run {sys.argv[0]}")
