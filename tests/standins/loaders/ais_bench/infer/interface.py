"""A stand-in for ais_bench: it raises on failure, has no ids, and calls ACL past any hook."""

import inspect

import acl


class InferSession:
    def __init__(self, device_id, model_path, acl_json_path=None, debug=False, loop=1):
        inspect.unwrap(acl.init)(acl_json_path)
        inspect.unwrap(acl.rt.set_device)(device_id)
        _, code = acl._load_file(model_path)
        if code:
            raise RuntimeError(f"[{code}][ACL: invalid parameter]")

    def infer(self, feeds, mode="static"):
        return [feeds, mode]

    def free_resource(self):
        pass
