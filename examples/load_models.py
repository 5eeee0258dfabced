"""Loads models with profiling on, then prints the report.

    python examples/load_models.py [MODEL.om ...]

Where `acl` imports, the given .om files are loaded on device 0. Elsewhere, small generated ONNX
models are loaded by ONNX Runtime on the CPU.
"""

import importlib.util
import sys
import tempfile
from pathlib import Path

import ge_prof
from ge_prof.cli import main as ge_prof_command

CONFIG = Path(__file__).with_name("acl.json")


def load_with_pyacl(paths: list[str]) -> None:
    import acl

    print("Loading .om files with pyACL on device 0.")
    if code := acl.init() or acl.rt.set_device(0):
        sys.exit(f"ACL did not start: error {code}")
    ge_prof.set_device(0)
    for path in paths:
        with ge_prof.model_load(path) as load:
            load.model_id, load.code = acl.mdl.load_from_file(path)
    for model in ge_prof.models():
        acl.mdl.unload(model.model_id)
        ge_prof.report_model_unload(model.model_id)
    acl.rt.reset_device(0)
    acl.finalize()


def load_with_onnx_runtime() -> None:
    import onnxruntime

    from toy_models import write_model

    print("Loading generated ONNX models with ONNX Runtime on the CPU. One is cut short.")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        small = write_model(folder / "classifier.onnx", width=128, layers=4)
        large = write_model(folder / "detector.onnx", width=1024, layers=8)
        broken = folder / "truncated.onnx"
        broken.write_bytes(small.read_bytes()[:1000])
        for path in (small, large, broken):
            try:
                with ge_prof.model_load(path):
                    onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
            except Exception:
                continue  # the report has the error


def main(paths: list[str]) -> int:
    has_acl = importlib.util.find_spec("acl") is not None
    if paths and not has_acl:
        sys.exit("Loading .om files needs pyACL, and `acl` does not import; source set_env.sh.")
    if has_acl and not paths:
        print("pyACL is here: give this script .om files to load them on the device.")
    with ge_prof.profiling(CONFIG) as status:
        if paths:
            load_with_pyacl(paths)
        else:
            load_with_onnx_runtime()
    print(f"The {status.collector} collector wrote {status.output}\n")
    return ge_prof_command(["report", status.journal or "prof"])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
