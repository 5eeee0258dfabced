"""An OM file as plain data: its inputs and outputs, and each operator that runs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from google.protobuf.message import DecodeError

from ge_prof._in_process.describe import describe_model
from ge_prof._in_process.errors import Error
from ge_prof.analysis._columns.table import Entry
from ge_prof.analysis._decode.om.flops import flops
from ge_prof.analysis._store.om.attributes import Attributes, Dictionary, text_of
from ge_prof.analysis._store.om.messages import parse
from ge_prof.analysis._store.om.partitions import BadModel, Member, Part, Partitions

MAX_OPERATORS, MAX_TENSORS, MAX_DIMENSIONS, MAX_GEARS = 500_000, 10_000, 32, 1000
# A graph numbers them otherwise than a capture does.
DATA_TYPES = """UNDEFINED FLOAT FLOAT16 INT8 UINT8 INT16 UINT16 INT32 INT64 UINT32 UINT64 BOOL
    DOUBLE STRING DUAL_SUB_INT8 DUAL_SUB_UINT8 COMPLEX64 COMPLEX128 QINT8 QINT16 QINT32 QUINT8
    QUINT16 RESOURCE STRING_REF DUAL VARIANT BF16 INT4 UINT1 INT2 UINT2 COMPLEX32"""
_DATA_TYPES = dict(enumerate(DATA_TYPES.split()))
INPUTS, OUTPUT = ("Data", "RefData", "AippData", "AnnData"), "NetOutput"
ON_CORE, ON_AI_CPU, ON_HOST = "AI_CORE", "AI_CPU", "HOST_CPU"
AI_CPU_KINDS = (6, 7)  # of kernel: the vendor's, and a user's
ENGINES = {"tensorflow": ON_AI_CPU, "collective": "COMMUNICATION", "random": "DSA", "media": "DVPP"}
GEAR_KINDS = {1: "batch sizes", 2: "image sizes", 3: "dimensions"}
FLOW_NOTE = "a flow model: the operators of its members are not read"


class _Node(NamedTuple):
    message: Any
    attributes: Attributes
    dictionary: Dictionary
    graph: bytes

    def tensors(self, side: str) -> list[Entry]:
        """With the optional inputs that were left out, so that each keeps its place."""
        return [self._tensor(message) for message in getattr(self.message, side)]

    def _tensor(self, message: Any) -> Entry:
        attributes = Attributes(message.attributes, self.dictionary)
        shape, original = list(message.shape.dimensions), attributes.numbers("origin_shape")
        if max(len(shape), len(original or ())) > MAX_DIMENSIONS:
            raise BadModel(f"a tensor has more than {MAX_DIMENSIONS} dimensions")
        layout = text_of(message.format)
        return {
            "type": _DATA_TYPES.get(message.type, str(message.type)),
            "shape": shape,
            "format": layout,
            "original_shape": shape if original is None else original,
            "original_format": attributes.text("origin_format") or layout,
            "bytes": message.size if message.size > 0 else None,
        }


class _Launch(NamedTuple):
    operator: int
    engine: str
    blocks: int = 0


def _launches(tasks: bytes) -> Iterator[_Launch]:
    for task in parse("Tasks", tasks).tasks:
        # Each kernel may be described twice, the second time as a binary with nothing in it.
        for field, body in sorted(task.ListFields(), key=lambda x: -x[1].ByteSize())[:1]:
            if field.name in ENGINES:
                yield _Launch(body.operator, ENGINES[field.name])
            elif field.name == "graph":
                owners = {part.operator for part in body.parts if part.operator} or {body.operator}
                yield from (_Launch(owner, ON_CORE) for owner in sorted(owners))
            elif body.context.kind in AI_CPU_KINDS:
                yield _Launch(body.context.operator, ON_AI_CPU)
            else:
                yield _Launch(body.context.operator, ON_CORE, body.blocks)


def _is_given(tensor: Entry) -> bool:
    return bool(tensor["type"] != "UNDEFINED" or tensor["shape"])


def _operator(node: _Node, launch: _Launch, kernels: int, gear: int | None) -> Entry:
    attributes, kind = node.attributes, text_of(node.message.type)
    kind = (kind == "FrameworkOp" and attributes.text("original_type")) or kind
    inputs, outputs = node.tensors("inputs"), node.tensors("outputs")
    sizes = [tensor["bytes"] for tensor in inputs + outputs if _is_given(tensor)]
    is_dynamic = any(size < 0 for tensor in inputs + outputs for size in tensor["shape"])
    library = (attributes.text("_ge_attr_op_kernel_lib_name") or "").lower()
    engine = ON_AI_CPU if "aicpu" in library else launch.engine
    blocks = launch.blocks or attributes.number("tvm_blockdim") or 0
    originals = attributes.texts("_datadump_original_op_names")
    return {
        "name": text_of(node.message.name),
        "type": kind,
        "engine": engine,
        "inputs": list(filter(_is_given, inputs)),
        "outputs": list(filter(_is_given, outputs)),
        "blocks": blocks if engine == ON_CORE and 0 < blocks < 2**16 and not is_dynamic else None,
        "flops": flops(kind, inputs, outputs, attributes),
        "bytes": None if is_dynamic else sum(filter(None, sizes)) or None,
        "fused": originals if len(originals) > 1 else [],
        "kernels": kernels,
        "gear": gear,
    }


class _Graphs:
    """Of one part. The first graph is the root."""

    def __init__(self, part: Part, room: int) -> None:
        model = parse("Model", part.graph)
        if not model.graphs:
            raise BadModel("damaged: its graph is empty")
        if sum(len(graph.operators) for graph in model.graphs) > room:
            raise BadModel(f"it has more than {MAX_OPERATORS:,} operators, which is the limit")
        dictionary = Dictionary(model.attributes)
        self.attributes = Attributes(model.attributes, Dictionary())
        self.nodes: list[_Node] = []
        for graph in model.graphs:
            for message in (parse("Operator", data) for data in graph.operators):
                if len(message.inputs) + len(message.outputs) > MAX_TENSORS:
                    raise BadModel(f"an operator has more than {MAX_TENSORS:,} tensors")
                own = Attributes(message.attributes, dictionary)
                self.nodes.append(_Node(message, own, dictionary, graph.name))
        self.count, self.root = len(model.graphs), self.nodes[: len(model.graphs[0].operators)]

    def inputs(self) -> list[Entry]:
        nodes = [node for node in self.root if text_of(node.message.type) in INPUTS]
        found = []
        for node in sorted(nodes, key=lambda node: node.attributes.number("index") or 0):
            for tensor in (node.tensors("inputs") or node.tensors("outputs"))[:1]:
                geared = node.attributes.numbers("_mbatch_origin_input_dims")
                tensor["shape"] = geared or tensor["shape"]
                found.append(_port(text_of(node.message.name), tensor))
        return found

    def outputs(self) -> list[Entry]:
        names = self.attributes.texts("attr_model_out_nodes_name")
        nodes = [node for node in self.root if text_of(node.message.type) == OUTPUT]
        tensors = [tensor for node in nodes for tensor in node.tensors("inputs")]
        if len(names) != len(tensors):
            names = [text_of(source) for node in nodes for source in node.message.sources]
        return list(map(_port, names + [""] * len(tensors), tensors))

    def gears(self) -> tuple[Entry | None, list[bytes]]:
        """A model with gears has a copy of its graph for each shape that it takes, and runs one."""
        for node in self.root:
            if count := min(node.attributes.number("_batch_num") or 0, MAX_GEARS):
                values = [
                    node.attributes.numbers(f"_combined_batch_{gear}")
                    or node.attributes.numbers(f"_pred_value_{gear}")
                    or []
                    for gear in range(count)
                ]
                kind = GEAR_KINDS.get(node.attributes.number("mbatch_dynamic_type") or 0, "shapes")
                return {"kind": kind, "values": values}, list(node.message.subgraphs)
        return None, []


def _port(name: str, tensor: Entry) -> Entry:
    return {"name": name} | {key: tensor[key] for key in ("type", "shape", "format")}


def _gear_of(node: _Node, branches: list[bytes]) -> int | None:
    if node.graph in branches:
        return branches.index(node.graph)
    label = (node.attributes.text("_batch_label") or "").removeprefix("Batch_")
    return int(label) if label.isdecimal() and len(label) < 5 else None


def _operators(root: _Graphs, parts: list[Part], branches: list[bytes]) -> list[Entry]:
    """The root describes every operator, and each part says which of its own have tasks."""
    nodes = {node.message.name: node for node in root.nodes}
    launched: dict[bytes, _Launch] = {}
    kernels: Counter[bytes] = Counter()
    room = MAX_OPERATORS
    for part in parts:
        graphs = root if part is parts[0] else _Graphs(part, room)
        room -= len(graphs.nodes)
        by_id = {node.message.id: node for node in graphs.nodes}
        for launch in _launches(part.tasks):
            if launch.operator not in by_id:
                raise BadModel("damaged: a task belongs to no operator")
            name = by_id[launch.operator].message.name
            nodes.setdefault(name, by_id[launch.operator])
            launched[name] = launch
            kernels[name] += 1
    for name in nodes.keys() - launched.keys():
        if "HOST_CPU" in (nodes[name].attributes.text("_ge_attr_op_kernel_lib_name") or ""):
            launched[name] = _Launch(0, ON_HOST)
    return [
        _operator(node, launched[name], kernels[name], _gear_of(node, branches))
        for name, node in nodes.items()
        if name in launched
    ]


def _model(path: Path, member: Member) -> Entry:
    root = _Graphs(member.parts[0], MAX_OPERATORS)
    (gears, branches), attributes = root.gears(), root.attributes
    weights = sum(part.weight_bytes for part in member.parts)
    return {
        "name": path.stem + ("" if member.place is None else f"[{member.place}]"),
        "path": str(path),
        "soc": attributes.text("soc_version"),
        "compiler_version": attributes.text("atc_version") or attributes.text("opp_version"),
        "framework": attributes.text("framework_type"),
        "inputs": root.inputs(),
        "outputs": root.outputs(),
        "gears": gears,
        "graphs": root.count,
        "weight_bytes": max(attributes.number("weight_size") or 0, weights),
        "work_bytes": max(attributes.number("memory_size") or 0, 0) or None,
        "operators": _operators(root, member.parts, branches),
        "note": FLOW_NOTE if member.is_flow else None,
    }


def read_models(path: Path) -> list[Entry]:
    """One, unless the file is a bundle. Raises Error."""
    facts = describe_model(str(path))
    if facts["state"] != "whole":
        raise Error(f"{path}: {facts['note']}")
    try:
        with path.open("rb") as file:
            models = [_model(path, member) for member in Partitions(file, facts["size"]).members()]
        if not models:
            raise BadModel("a bundle with no members")
    except DecodeError:
        raise Error(f"{path}: damaged: its graph cannot be decoded") from None
    except (BadModel, OSError) as error:
        raise Error(f"{path}: {getattr(error, 'strerror', error)}") from None
    return models
