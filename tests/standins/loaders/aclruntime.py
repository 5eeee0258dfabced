"""A stand-in for ais_bench's extension: it raises on failure, has no ids, and calls ACL past any
hook. As there, its pipeline has two forms, and runs in threads of its own."""

import inspect
import types

import acl


def session_options():
    return types.SimpleNamespace(acl_json_path="")


class InferenceSession:
    def __init__(self, model_path, device_id, options, /):
        inspect.unwrap(acl.init)(options.acl_json_path or None)
        inspect.unwrap(acl.rt.set_device)(device_id)
        _, code = acl._load_file(model_path)
        if code:
            raise RuntimeError(f"[{code}][ACL: invalid parameter]")

    def run(self, output_names, feeds, /):
        if not feeds:
            raise RuntimeError("[-1][ACL: general failure]")
        return feeds

    def first_inner_run(self, output_names, feeds, /):
        return feeds

    def inner_run(self, in_out_list, output_names, get_outputs, mem_copy, /):
        return []

    def run_pipeline(self, first, second, /, *more):
        return second if isinstance(second, list) else None

    def free_resource(self):
        pass

    @staticmethod
    def finalize():
        inspect.unwrap(acl.finalize)()


def model(modelPath, deviceId=0, options=None):
    session = InferenceSession.__new__(InferenceSession)
    inspect.unwrap(InferenceSession.__init__)(session, modelPath, deviceId, options)
    return session
