import time
from types import SimpleNamespace as Record

QUEUED, SCHEDULED, PREEMPTED = 1, 2, 3


class Scheduler:
    """Two run at once. Events wait for their request's next token."""

    def __init__(self):
        self.waiting, self.running = [], []

    def _note(self, request, kind):
        request.events.append(Record(type=kind, timestamp=time.monotonic()))

    def add_request(self, request, event=QUEUED):
        request.events, request.is_computed = getattr(request, "events", []), False
        self._note(request, event), self.waiting.append(request)

    def preempt(self):
        self.add_request(self.running.pop(), PREEMPTED)

    def schedule(self):
        while self.waiting and len(self.running) < 2:
            self.running.append(self.waiting.pop(0)), self._note(self.running[-1], SCHEDULED)
        tokens = {
            x.request_id: 1 if x.is_computed else len(x.prompt_token_ids) for x in self.running
        }
        return Record(
            num_scheduled_tokens=tokens,
            total_num_scheduled_tokens=sum(tokens.values()),
            scheduled_spec_decode_tokens={},
        )

    def update_from_output(self, scheduler_output, model_runner_output):
        outputs = []
        for request in self.running:
            request.max_tokens -= 1
            reason = None if request.max_tokens else request.ending
            outputs.append(
                Record(
                    request_id=request.request_id,
                    new_token_ids=[1],
                    finish_reason=reason,
                    events=request.events or None,
                )
            )
            request.events, request.is_computed = [], True
        self.running = [x for x in self.running if x.max_tokens]
        return Record(outputs=outputs, timestamp=time.monotonic())


class EngineCore:
    def __init__(self, vllm_config, executor_class):
        self.vllm_config, self.model_executor = vllm_config, executor_class(vllm_config)
        self.scheduler = vllm_config.scheduler_class()

    def step(self):
        scheduler_output = self.scheduler.schedule()
        return self.scheduler.update_from_output(
            scheduler_output, self.model_executor.execute_model(scheduler_output)
        )
