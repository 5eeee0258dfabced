"""Generated records of tensors, graphs and collectives. With these folders a tick is 20 ns."""

import struct
from typing import NamedTuple

from prof_folders import HOST_MAGIC, LAUNCH, NODE, RUNTIME, ProfFolder

COMMUNICATION, MASTER, SLAVE, STEP_INFO, OPERATION = 5500, 0x10001, 0x10002, 0x10005, 10
COPY, WAIT, SEND, FFTS_PLUS, MODEL_EXECUTE = 5, 14, 16, 52, 13
HCCS, ROCE, NONE = 1, 3, 2**32 - 1
TICKS_PER_US = 50


class Step(NamedTuple):
    name: str
    start_us: int
    end_us: int
    size: int = 0
    link: int = NONE
    is_slave: bool = False


def tensor(direction, *shape):
    return struct.pack("<11i", direction, 2, 1, *shape, *[0] * (8 - len(shape)))


class Folder(ProfFolder):
    def __init__(self, *args, **options):
        super().__init__(*args, **options)
        self.types |= {(COMMUNICATION, MASTER): "master", (COMMUNICATION, SLAVE): "slave"}
        self.types |= {(COMMUNICATION, STEP_INFO): "hccl_info", (NODE, OPERATION): "hccl_op_info"}
        self.types |= {(COMMUNICATION, 4): "context_id_info", (RUNTIME, WAIT): "NOTIFY_WAIT"}
        self.types |= {(RUNTIME, SEND): "RDMA_SEND", (RUNTIME, FFTS_PLUS): "FFTS_PLUS"}
        self.types |= {(RUNTIME, 803): "capture_stream_info", (RUNTIME, 805): "capture_op_info"}
        self.types |= {(RUNTIME, MODEL_EXECUTE): "MODEL_EXECUTE"}
        self.next_task = 0

    def ran(self, stream, task, start_us, end_us):
        self.task(stream, task, start_us * TICKS_PER_US, end_us * TICKS_PER_US)

    def operator(self, name, sent_us, start_us, end_us, stream=1):
        self.launch(sent_us * 1000 - 1, stream, task := self.new_task(), name, "Type")
        self.ran(stream, task, start_us, end_us)
        return task

    def other(self, kind, sent_us, start_us, end_us, stream=2):
        self.track(sent_us * 1000, stream, task := self.new_task(), kind)
        self.ran(stream, task, start_us, end_us)

    def new_task(self):
        self.next_task += 1
        return self.next_task

    def tensors(self, time, name, tensors):
        payload = struct.pack("<QI", self.text_id(name), len(tensors)) + b"".join(tensors)
        self.info(256, NODE, 1, time, payload)

    def graph_stream(self, time, model, stream, has_ended=False):
        self.info(64, RUNTIME, 803, time, struct.pack("<5H", has_ended, stream, 0, model, 0))

    def graph_operator(self, time, model, stream, task, name, tensors):
        names = self.text_id(name), self.text_id(name.title())
        payload = struct.pack("<6I2Q16x2I", model, 0, stream, task, 2, 8, *names, 0, len(tensors))
        payload += b"".join(tensors)
        if len(tensors) <= 3:
            self.info(256, RUNTIME, 805, time, payload)
        else:
            head = struct.pack("<HHIIIQ", HOST_MAGIC, RUNTIME, 805, 1, len(payload), time)
            self.add_host("variable.capture_op_info", head + payload)

    def _step_info(self, time, step, rank, context=NONE):
        is_send = step.name == "RDMASend"
        transport = 1 if step.link == ROCE else 0 if step.size else 2
        payload = struct.pack(
            "<Q8xQIII4xII40xQ4xIIII",
            *(self.text_id(step.name), self.text_id("world"), rank, rank ^ 1, 2, step.is_slave),
            *(context, step.size, 3, step.link, transport, step.size > 4 if is_send else NONE),
        )
        self.info(256, COMMUNICATION, STEP_INFO, time, payload)

    def _operation(self, begin, end, name):
        self.span(NODE, LAUNCH, begin, end, self.text_id(name))
        self.node(end, name, name, 9, 0)
        ids = self.text_id("RING"), self.text_id("world")
        self.info(64, NODE, OPERATION, end, struct.pack("<BBQQQ", 0, 3, ids[0], 500, ids[1]))

    def collective(self, time, name, steps, rank=0, runs_us=(0,)):
        """Of 1,000 bytes. It is sent once, and runs at each of those offsets."""
        for number, step in enumerate(steps):
            at, stream, task = time + 1 + 4 * number, 6 if step.is_slave else 5, self.new_task()
            self.span(
                COMMUNICATION, SLAVE if step.is_slave else MASTER, at, at + 3, self.text_id(name)
            )
            self.track(
                at + 1, stream, task, {"Notify_Wait": WAIT, "RDMASend": SEND}.get(step.name, COPY)
            )
            self._step_info(at + 2, step, rank)
            for offset in runs_us:
                self.ran(stream, task, offset + step.start_us, offset + step.end_us)
        self._operation(time, time + 4 * len(steps) + 2, name)

    def fused_collective(self, time, name, steps):
        """As FFTS+ runs it: one task, a microsecond longer at each end than its sub-tasks."""
        self.span(COMMUNICATION, MASTER, time + 1, time + 8, self.text_id(name))
        self.track(time + 2, 5, task := self.new_task(), FFTS_PLUS)
        ids = struct.pack("<QIII", self.text_id(name), 2, 0, len(steps) - 1)
        self.info(256, COMMUNICATION, 4, time + 7, ids)
        self.ran(5, task, steps[0].start_us - 1, steps[-1].end_us + 1)
        for context, step in enumerate(steps):
            self._step_info(time + 3, step, 0, context)
            for kind, us in ((34, step.start_us), (35, step.end_us)):
                self.stars(kind, 5, task, us * TICKS_PER_US, context)
        self._operation(time, time + 9, name)


def talking(**options):
    """The three kinds of collective, among two operators."""
    folder = Folder(**options)
    folder.operator("first", 1, 100, 200)
    copies = [Step("Notify_Wait", 150, 180), Step("Memcpy", 180, 230, 10**6, HCCS)]
    copies += [Step("Notify_Wait", 230, 250), Step("Memcpy", 160, 310, 3 * 10**6, HCCS, True)]
    folder.collective(2000, "hcom_allReduce_", copies)
    folder.operator("second", 3, 300, 400)
    sends = [Step("Notify_Wait", 490, 500), Step("RDMASend", 500, 501, 10**6, ROCE)]
    sends += [Step("RDMASend", 501, 502, 4, ROCE), Step("Notify_Wait", 502, 540, 0, ROCE)]
    sends += [Step("RDMASend", 540, 541, 4, ROCE), Step("Notify_Wait", 541, 600, 0, ROCE)]
    folder.collective(4000, "hcom_allReduce_", sends)
    fused = [
        Step("Notify_Wait", 700, 720),
        Step("Memcpy", 720, 740, 0),
        Step("Memcpy", 740, 760, 400_000, HCCS),
    ]
    folder.fused_collective(5000, "hcom_allGather_", fused)
    return folder
