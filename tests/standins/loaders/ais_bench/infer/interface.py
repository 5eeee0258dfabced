"""A stand-in for ais_bench. Each method reaches aclruntime by the way that the real one does."""

import aclruntime


class InferSession:
    def __init__(self, device_id, model_path, acl_json_path=None, debug=False, loop=1):
        options = aclruntime.session_options()
        options.acl_json_path = acl_json_path or ""
        self.session = aclruntime.InferenceSession(model_path, device_id, options)

    def run(self, feeds, out_array=False):
        return self.session.run(["y"], feeds)

    def infer(self, feeds, mode="static"):
        return [self.run(feeds), mode]

    def infer_pipeline(self, feeds_list, mode="static"):
        return self.session.run_pipeline(["y"], feeds_list, [], False, False)

    def run_pipeline(self, infilelist, output):
        self.session.run_pipeline(infilelist, object(), [])

    def infer_iteration(self, feeds, in_out_list=None, iteration_times=1):
        return [self.session.run(["y"], feeds) for _ in range(iteration_times)][-1]

    def free_resource(self):
        self.session.free_resource()

    @staticmethod
    def finalize():
        aclruntime.InferenceSession.finalize()
