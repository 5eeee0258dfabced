"""Why a load failed, from CANN's text, the code, and the two SoCs."""

from __future__ import annotations

import re
from datetime import datetime, timezone
from typing import Any

from ge_prof.analysis._decode.acl_codes import CODES

CODE = re.compile(r"\bcode (\d{1,9})\)?$")
# As in "E19999[PID: 41] 2026-01-02-03:04:05.678.901 (E19999): text[FUNC:f][FILE:f.cc][LINE:1]".
HEAD = re.compile(
    r".*?\[PID: ?\d+\]\s*(\d{4}-\d\d-\d\d-[\d:]{8}\.\d{3}\.\d{3})?[\d.]*\s*(\w*\(\w+\):)?"
)
POSITION = re.compile(r"\[(FUNC|FILE|LINE|THREAD):[^\]]*\]|,? ?addr:0x[0-9a-f]+")
WRONG_SOC = re.compile(r"Model soc version\[.*")
SAYS_NOTHING = re.compile(r"(\w+: )?(Inner|Internal) [Ee]rror!?|TraceBack.*")
ZONE_STEP_NS = 900 * 10**9  # every time zone is a whole number of these from UTC
GENERAL_CODES = (None, 500000, 500001, 500002)
NO_FILE = 145002  # which has no text of its own
CONVERT = "convert the model again with atc --soc_version={}"

Load = dict[str, Any]


def _is_from_before(stamp: str | None, load: Load) -> bool:
    """CANN keeps a thread's errors until they are read, and stamps the first in local time."""
    try:
        made = datetime.strptime((stamp or "")[:19], "%Y-%m-%d-%H:%M:%S").replace(
            tzinfo=timezone.utc
        )
    except ValueError:
        return False
    us = int((stamp or "")[19:].replace(".", "")) + 1
    before = (load["start_ns"] - int(made.timestamp()) * 10**9 - us * 1000) % ZONE_STEP_NS
    is_during = ZONE_STEP_NS - before <= (load.get("duration_ns") or 0) + 10**9
    return not is_during and bool(before <= load["start_ns"] - (load.get("process_start_ns") or 0))


def cause_in(text: str, load: Load) -> str | None:
    """The line of CANN's text that has the cause, without its stamp and its source position."""
    lines = [" ".join(POSITION.sub("", line).split()) for line in text.splitlines()]
    if soc := WRONG_SOC.search("\n".join(lines)):
        return soc[0]
    lines = [line for line in lines if line and not SAYS_NOTHING.fullmatch(line)]
    heads = [head for head in map(HEAD.match, lines) if head]
    if not lines or (heads and _is_from_before(heads[0][1], load)):
        return None
    return (heads[0].string[heads[0].end() :].strip() if heads else lines[0]) or None


def explained(load: Load) -> Load:
    """Columns for a failed load."""
    found = CODE.search(load.get("error") or "")
    code = int(found[1]) if found else None
    known = CODES.get(code or 0)
    said = None if code == NO_FILE else cause_in(load.get("cann_message") or "", load)
    cause, remedy = said or (known and known.meaning), known and known.remedy
    built_for, device = load.get("soc"), load.get("device_soc")
    if built_for and device and built_for != device:
        socs = f"the model was built for {built_for}, and the device is {device}"
        # Chips of one family run each other's models, so a difference alone is not the cause.
        if "soc" in said.lower() if said else code in GENERAL_CODES:
            remedy = CONVERT.format(device)
        cause = f"{cause.rstrip('.')}; {socs}" if cause else socs
    return {"code": code, "code_name": known and known.name, "cause": cause, "remedy": remedy}
