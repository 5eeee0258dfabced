"""The child's half of `isolation.call`: python callee.py FILE FUNCTION EXCHANGE_FOLDER"""

import ast
import faulthandler
import importlib.machinery
import importlib.util
import json
import pickle
import sys
from pathlib import Path

from _pytest.assertion.rewrite import rewrite_asserts

from isolation import jsonable


class ExplainingLoader(importlib.machinery.SourceFileLoader):
    """Has a failed assert show its values, as under pytest. The result is cached as any .pyc is."""

    def source_to_code(self, source, path, *_):
        tree = ast.parse(source, path)
        rewrite_asserts(tree, source, path)
        return compile(tree, path, "exec")


def load(path):
    name = Path(path).stem
    spec = importlib.util.spec_from_loader(name, ExplainingLoader(name, path))
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def main(path, name, exchange):
    root = Path(__file__).resolve().parents[2]
    sys.path += [str(root / "tests"), str(root / "tools")]
    faulthandler.enable()
    func = getattr(load(path), name)
    args, kwargs = pickle.loads(Path(exchange, "arguments").read_bytes())
    result = func(*args, **kwargs)
    Path(exchange, "result").write_text(json.dumps(result, default=jsonable))


if __name__ == "__main__":
    main(*sys.argv[1:])
