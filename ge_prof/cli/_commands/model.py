"""`ge-prof model`.

Its JSON has `models`, each with `inputs`, `outputs`, `weight_bytes`, `findings` and
`operators`. There is an operator for each one that runs, with `name`, `type`, `engine`,
`inputs`, `outputs`, `blocks`, `flops`, `bytes` and `fused`.
"""

from __future__ import annotations

import argparse
import json
import sys
from pathlib import Path
from typing import Any

from ge_prof._in_process.errors import Error
from ge_prof.analysis._decode.om.model import read_models
from ge_prof.analysis._output.models import changes, with_totals
from ge_prof.cli._views.findings.compiled import findings
from ge_prof.cli._views.models import print_changes, print_model
from ge_prof.cli._views.plain import printable

VERSION = 1


def run(options: argparse.Namespace) -> int:
    models: list[dict[str, Any]] = []
    errors = []
    for file in options.files:
        try:
            models += map(with_totals, read_models(Path(file)))
        except Error as error:
            errors.append(str(error))
    models = [model | {"findings": findings(model)} for model in models]
    is_pair = len(options.files) == len(models) == 2 and not errors
    changed = changes(*models) if is_pair else None
    if options.json:
        print(
            json.dumps({"version": VERSION, "models": models, "changes": changed, "errors": errors})
        )
    else:
        for model in models:
            print_model(model, is_brief=is_pair)
        if changed:
            print_changes(changed)
    sys.stdout.flush()
    for message in errors:
        print(f"ge-prof: {printable(message)}", file=sys.stderr)
    return 1 if errors else 0
