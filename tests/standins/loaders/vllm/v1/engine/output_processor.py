class OutputProcessor:
    def __init__(self, log_stats=True):
        self.log_stats, self.request_states = log_stats, {}

    def add_request(self, request, prompt, parent_req=None, request_index=0, queue=None):
        self.request_states[request.request_id] = queue

    def process_outputs(
        self, engine_core_outputs, engine_core_timestamp=None, iteration_stats=None
    ):
        for output in engine_core_outputs:
            if queue := self.request_states.get(output.request_id):
                queue.put_nowait(output)
                if output.finish_reason is not None:
                    del self.request_states[output.request_id]

    def abort_requests(self, request_ids, internal=False):
        return [x for x in request_ids if self.request_states.pop(x, None)]

    def propagate_error(self, e):
        for queue in self.request_states.values():
            queue.put_nowait(e)
