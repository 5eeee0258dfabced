"""The protobuf messages in an OM file, with only the fields that are read.

Operators and attributes stay bytes until they are wanted. So they can be counted before they cost
memory, and those that hold the builder's paths are never decoded.
"""

from __future__ import annotations

from typing import Any

from google.protobuf import descriptor_pb2, message_factory

# Each field is its name, its type and its number. A star marks a list.
SCHEMA = {
    "Model": "graphs *Graph 7, attributes *Attribute 11",
    "Graph": "name bytes 1, operators *bytes 6",
    "Operator": "name bytes 1, type bytes 2, sources *bytes 5, attributes *Attribute 10, "
    "id int64 21, inputs *Tensor 33, outputs *Tensor 34, subgraphs *bytes 35",
    "Tensor": "type int64 2, shape Shape 3, format bytes 4, attributes *Attribute 5, size int64 10",
    "Shape": "dimensions *int64 1",
    "Attribute": "key bytes 1, value bytes 2",
    "Value": "list List 1, text bytes 2, number int64 3, flag int64 5",
    "List": "texts *bytes 2, numbers *int64 3, flags *int64 5",
    "Tasks": "tasks *Task 10",
    "Task": "kernel Kernel 20, tensorflow TensorFlow 21, collective Collective 25, "
    "binary Binary 40, graph TaskGraph 42, random Part 43, media Part 48",
    "Kernel": "context Context 1, blocks int64 11",
    "Binary": "context Context 1, blocks int64 12",
    "Context": "kind int64 1, operator int64 4",
    "TensorFlow": "operator int64 4",
    "Collective": "operator int64 8",
    "TaskGraph": "operator int64 1, parts *Part 4",
    "Part": "operator int64 1",
}
PACKAGE = "ge_prof.om"


def _classes() -> dict[str, Any]:
    field = descriptor_pb2.FieldDescriptorProto
    scalars = {"bytes": field.TYPE_BYTES, "int64": field.TYPE_INT64}
    file = descriptor_pb2.FileDescriptorProto(name="ge_prof/om.proto", package=PACKAGE)
    for message, fields in SCHEMA.items():
        described = file.message_type.add(name=message)
        for name, kind, number in map(str.split, fields.split(",")):
            label = field.LABEL_REPEATED if kind[0] == "*" else field.LABEL_OPTIONAL
            kind = kind.lstrip("*")
            added = described.field.add(name=name, number=int(number), label=label)
            added.type = scalars.get(kind, field.TYPE_MESSAGE)
            if kind not in scalars:
                added.type_name = f".{PACKAGE}.{kind}"
    classes: dict[str, Any] = message_factory.GetMessages([file])
    return classes


_CLASSES = _classes()


def parse(message: str, data: bytes) -> Any:
    """Raises protobuf's DecodeError."""
    return _CLASSES[f"{PACKAGE}.{message}"].FromString(data)
