"""OM files with graphs. The protobuf is spelt out here, apart from the reader's schema."""

import struct
from typing import NamedTuple

FLOAT, FLOAT16 = 1, 2
GRAPH, WEIGHTS, TASKS, MEMBER, VARIABLES = 0, 1, 2, 24, 25
ORIGINALS, LIBRARY = "_datadump_original_op_names", "_ge_attr_op_kernel_lib_name"


def varint(number):
    number, out = number % 2**64, bytearray()
    while number >= 0x80:
        out.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*out, number])


def field(number, *values):
    out = b""
    for value in (x.encode() if isinstance(x, str) else x for x in values):
        if isinstance(value, int):
            out += varint(number << 3) + varint(value)
        else:
            out += varint(number << 3 | 2) + varint(len(value)) + value
    return out


def _value(value):
    if not isinstance(value, list):
        return field({str: 2, int: 3, bool: 5}[type(value)], value)
    return field(1, b"".join(field({str: 2, int: 3, bool: 5}[type(x)], x) for x in value))


class Attributes:
    """With `is_compressed`, as from CANN 8. The fillers push the keys past one digit."""

    def __init__(self, is_compressed=False):
        self.is_compressed, self.texts = is_compressed, []
        self.names = {f"filler{n}": False for n in range(126)}

    def _number(self, text):
        self.texts += [text] * (text not in self.texts)
        return self.texts.index(text)

    def entry(self, key, value):
        if self.is_compressed:
            is_text = isinstance(value[0] if isinstance(value, list) else value, str)
            self.names[key] = is_text
            high, low = divmod(list(self.names).index(key), 127)
            key = bytes([0, low + 1, high + 1][: 3 if high else 2])
            if is_text:
                value = (
                    self._number(value)
                    if isinstance(value, str)
                    else list(map(self._number, value))
                )
        return field(1, key) + field(2, _value(value))

    def of(self, number, attributes):
        return field(number, *(self.entry(*item) for item in attributes.items()))

    def lists(self):
        names = {"attr_name_enum": list(self.names), "attr_value_enum": self.texts}
        return (
            (names | {"attrs_use_string_value": list(self.names.values())})
            if self.is_compressed
            else {}
        )


class Tensor(NamedTuple):
    shape: list
    layout: str = "NCHW"
    size: int = 100

    def encoded(self, attributes):
        original = {"origin_shape": self.shape, "origin_format": self.layout}
        shape = field(3, field(1, b"".join(map(varint, self.shape))))
        return (
            field(2, FLOAT16)
            + shape
            + field(4, "ND")
            + field(10, self.size)
            + attributes.of(5, original)
        )


class Op(NamedTuple):
    name: str
    type: str
    inputs: tuple = ()
    outputs: tuple = ()
    attributes: dict = {}  # noqa: RUF012
    blocks: "int | None" = 2  # 0 is the AI CPU, and None no task
    subgraphs: tuple = ()

    def encoded(self, number, attributes):
        body = field(1, self.name) + field(2, self.type) + attributes.of(10, self.attributes)
        for place, tensors in ((33, self.inputs), (34, self.outputs)):
            body += field(place, *(tensor.encoded(attributes) for tensor in tensors))
        return body + field(21, number) + field(35, *self.subgraphs) + field(5, "last:0")

    def task(self, number):
        if self.blocks is None:
            return b""
        kernel = field(1, field(1, 2) + field(4, number)) + field(11, self.blocks)
        return field(10, field(20, kernel) if self.blocks else field(21, field(4, number)))


def part(graphs, is_compressed=False, weights=64, launched=None, **facts):
    """`graphs` maps names to operators. `launched` names those that have tasks here."""
    attributes, definition, tasks, number = Attributes(is_compressed), b"", b"", 0
    for name, ops in graphs.items():
        encoded = []
        for number, op in enumerate(ops, number + 1):  # noqa: B020
            encoded.append(op.encoded(number, attributes))
            tasks += op.task(number) if launched is None or op.name in launched else b""
        definition += field(7, field(1, name) + field(6, *encoded))
    facts |= {"atc_cmdline": "atc --output=/home/builder/m"} | attributes.lists()
    definition = field(1, "/home/builder/m") + definition + Attributes().of(11, facts)
    return [(GRAPH, definition), (WEIGHTS, bytes(weights)), (TASKS, tasks)]


def om(*parts, kind=0, is_wide=True):
    body = b""
    for partitions in parts:
        body += struct.pack("<Q" if is_wide else "<I", len(partitions))
        offset = 0
        for partition, data in partitions:
            body += struct.pack("<QQQ" if is_wide else "<III", partition, offset, len(data))
            offset += len(data)
        body += b"".join(data for _, data in partitions)
    header = bytearray(struct.pack("<4sII", b"IMOD", 256, 0x20000000).ljust(256, b"\0"))
    header[82], header[156] = kind, len(parts)
    struct.pack_into("<Q" if is_wide else "<I", header, 184 if is_wide else 76, len(body))
    return bytes(header) + body


def bundle(*members):
    return om([(VARIABLES, bytes(8)), *((MEMBER, member) for member in members)], kind=5)


IMAGE, FEATURES = Tensor([1, 3, 8, 8]), Tensor([1, 16, 4, 4])
CONV = Op("conv", "Conv2D", (IMAGE, Tensor([16, 3, 3, 3])), (FEATURES,), {ORIGINALS: ["c", "relu"]})
CONV_FLOPS = 2 * (16 * 4 * 4) * (3 * 3 * 3)
INPUT = Op("image", "Data", (IMAGE,), (IMAGE,), blocks=None)
OUTPUT = Op("out", "NetOutput", (FEATURES,), blocks=None)


def simple(*ops, **options):
    return om(part({"main": [INPUT, *ops, OUTPUT]}, **options))
