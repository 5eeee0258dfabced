import time


class Worker:
    def load_model(self):
        time.sleep(0.02)

    def determine_available_memory(self):
        return 1

    def initialize_from_config(self, kv_cache_config):
        pass

    def compile_or_warm_up_model(self):
        time.sleep(0.02)

    def execute_model(self, scheduler_output):
        time.sleep(scheduler_output.total_num_scheduled_tokens / 1000)


class WorkerWrapperBase:
    def init_worker(self, all_kwargs):
        self.vllm_config = all_kwargs[0]["vllm_config"]
        self.worker = Worker()

    def __getattr__(self, attr):
        return getattr(self.worker, attr)
