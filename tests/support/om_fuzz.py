"""Damages OM files at random, and does with each what `ge-prof model` does.

python tests/support/om_fuzz.py SECONDS [FILE...]
"""

import contextlib
import io
import json
import random
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import om_graphs as g
from ge_prof import Error
from ge_prof.analysis._decode.om.model import read_models
from ge_prof.analysis._output.models import changes, with_totals
from ge_prof.cli._views.findings.compiled import findings
from ge_prof.cli._views.models import print_changes, print_model

GEARS = {"_batch_num": 1, "_pred_value_0": [1], "_batch_label": "Batch_0"}
PRODUCT = g.Op("mm", "MatMul", [g.Tensor([2, 2])] * 2, [g.Tensor([2, 2])], GEARS, 0)
PLAIN = g.simple(g.CONV, PRODUCT)
SEEDS = [PLAIN, g.simple(g.CONV, PRODUCT, is_compressed=True), g.bundle(PLAIN, PLAIN)]
SEEDS += [g.om(g.part({"main": [g.CONV]}), g.part({"part": [PRODUCT]}), is_wide=False)]
BYTES = [0, 1, 2, 0x7F, 0x80, 0xFF]
SHOWN_ONE_IN = 25  # printing is slow


def fuzz(path, dice, rounds, seeds=SEEDS):
    outcomes, last = Counter(), None
    for _ in range(rounds):
        data = bytearray(dice.choice(seeds))
        for _ in range(dice.choice([1, 1, 2, 8])):
            at = dice.randrange(min(len(data), dice.choice([400, 400_000, len(data)])))
            data[at] = dice.choice([*BYTES, dice.randrange(256), data[at] ^ 1 << dice.randrange(8)])
        path.write_bytes(data)
        try:
            model = with_totals(read_models(path)[0])
        except Error:
            outcomes["refused"] += 1
            continue
        model["findings"], changed = findings(model), changes(last or model, last := model)
        json.dumps([model, changed])
        if not dice.randrange(SHOWN_ONE_IN):
            with contextlib.redirect_stdout(io.StringIO()):
                print_model(model, is_brief=False), print_changes(changed)
        outcomes["read"] += 1
    return outcomes


if __name__ == "__main__":
    until, total = time.monotonic() + float(sys.argv[1]), Counter()
    given = [Path(name).read_bytes() for name in sys.argv[2:]]
    folder = tempfile.mkdtemp()  # which keeps the file that failed
    while time.monotonic() < until:
        total += fuzz(Path(folder, "m.om"), random.Random(), 20, given or SEEDS)
    Path(folder, "m.om").unlink(), Path(folder).rmdir()
    print(f"graphs: {total['read']} read, {total['refused']} refused")
