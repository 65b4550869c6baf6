"""Writes TensorFlow's text graphs and checkpoints, for tests that run without TensorFlow."""

import dataclasses
import itertools
import struct

import numpy as np

import weir

TYPE_NUMBERS = {"float32": 1, "float64": 2, "int32": 3, "int64": 9, "bool": 10}


@dataclasses.dataclass
class Text:
    """An attribute's value as the file has it."""

    text: str


FLOAT, INT, BOOL = Text("type: DT_FLOAT"), Text("type: DT_INT32"), Text("type: DT_BOOL")
STRING, RESOURCE = Text("type: DT_STRING"), Text("type: DT_RESOURCE")


def quoted(data):
    return '"' + "".join(f"\\{byte:03o}" for byte in data) + '"'


def dimensions(sizes):
    return " ".join(f"dim {{ size: {size} }}" for size in sizes)


def shape(*sizes):
    return Text(f"shape {{ {dimensions(sizes)} }}")


def function(name):
    return Text(f'func {{ name: "{name}" }}')


def attribute(value):
    if isinstance(value, Text):
        return value.text
    if isinstance(value, list):
        return "list { " + " ".join(map(attribute, value)) + " }"
    if isinstance(value, bool):
        return f"b: {str(value).lower()}"
    return f's: "{value}"' if isinstance(value, str) else f"i: {value}"


class Graph:
    def __init__(self):
        self.nodes = []
        self.functions = []

    def add(self, name, op, *inputs, **attributes):
        fields = [f'name: "{name}" op: "{op}"', *(f'input: "{source}"' for source in inputs)]
        fields += [f'attr {{ key: "{key}" value {{ {attribute(v)} }} }}' for key, v in attributes.items()]
        self.nodes.append("{ " + " ".join(fields) + " }\n")
        return name

    def placeholder(self, name, dtype=FLOAT, sizes=()):
        return self.add(name, "Placeholder", dtype=dtype, shape=shape(*sizes))

    def constant(self, name, value, *controls):
        """Python's floats become float32, and its integers int32."""
        value = np.asarray(value)
        if value.dtype.kind == "U":
            number, content = 7, " ".join(f"string_val: {quoted(item.encode())}" for item in value.flat)
        else:
            value = value.astype({"f": "float32", "i": "int32", "b": "bool"}[value.dtype.kind])
            number, content = TYPE_NUMBERS[value.dtype.name], f"tensor_content: {quoted(value.tobytes())}"
        tensor = f"tensor {{ dtype: {number} tensor_shape {{ {dimensions(value.shape)} }} {content} }}"
        return self.add(name, "Const", *controls, dtype=Text(f"type: {number}"), value=Text(tensor))

    def resource(self, name, initial=None, sizes=()):
        """With `initial`, the node "<name>/init" assigns it."""
        self.add(name, "VarHandleOp", dtype=FLOAT, shape=shape(*sizes), shared_name=name)
        if initial is not None:
            value = self.constant(f"{name}/value", initial)
            self.add(f"{name}/init", "AssignVariableOp", name, value, dtype=FLOAT)
        return name

    def loop(self, name, starts, invariants, condition, body):
        """`condition` and `body` take the names of the variables and then the invariants. Gives the exits."""
        enter = lambda index, source, fixed: self.add(
            f"{name}/enter{index}", "Enter", source, frame_name=name, is_constant=fixed
        )
        fixed = [enter(f"_fixed{index}", source, True) for index, source in enumerate(invariants)]
        merges = [
            self.add(f"{name}/merge{index}", "Merge", enter(index, source, False), f"{name}/next{index}", N=2)
            for index, source in enumerate(starts)
        ]
        goes_on = self.add(f"{name}/cond", "LoopCond", condition(*merges, *fixed))
        switches = [self.add(f"{merge}/switch", "Switch", merge, goes_on) for merge in merges]
        current = [self.add(f"{switch}/body", "Identity", f"{switch}:1") for switch in switches]
        for index, value in enumerate(body(*current, *fixed)):
            self.add(f"{name}/next{index}", "NextIteration", value)
        return [self.add(f"{name}/exit{index}", "Exit", switch) for index, switch in enumerate(switches)]

    def define(self, name, inputs, outputs, body, effects=()):
        """`inputs` maps names to types, and `outputs` maps values of the graph `body` to types."""
        arguments = [f'input_arg {{ name: "{key}" {dtype.text} }}' for key, dtype in inputs.items()]
        fields = ["node_def " + node for node in body.nodes]
        for index, (source, dtype) in enumerate(outputs.items()):
            arguments.append(f'output_arg {{ name: "out{index}" {dtype.text} }}')
            fields.append(f'ret {{ key: "out{index}" value: "{source}" }}')
        fields += [f'control_ret {{ key: "{node}" value: "{node}" }}' for node in effects]
        signature = f'signature {{ name: "{name}" {" ".join(arguments)} }}'
        self.functions.append(f"function {{ {signature} {' '.join(fields)} }}\n")
        return function(name)

    def text(self):
        nodes = "".join("node " + node for node in self.nodes)
        return f"{nodes}library {{ {''.join(self.functions)} }}\nversions {{ producer: 1000 }}\n"

    def load(self, folder, **options):
        path = folder / "graph.pbtxt"
        path.write_text(self.text())
        return weir.load(path, **options)


def varint(number):
    number &= 2**64 - 1
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, value):
    if isinstance(value, bytes):
        return varint(number << 3 | 2) + varint(len(value)) + value
    return varint(number << 3) + varint(value)


def masked_checksum(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    crc ^= 0xFFFFFFFF
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def sorted_table(entries):
    file = b""
    compressions = itertools.cycle([b"\0", b"\1"])

    def add_block(items):
        nonlocal file
        block = b"".join(b"\0" + varint(len(key)) + varint(len(value)) + key + value for key, value in items)
        block += struct.pack("<II", 0, 1)
        # Every other block is in Snappy's format, as one literal.
        compression = next(compressions)
        if compression != b"\0":
            block = varint(len(block)) + b"\xf4" + struct.pack("<H", len(block) - 1) + block
        handle = varint(len(file)) + varint(len(block))
        file += block + compression + masked_checksum(block + compression)
        return handle

    index = [(key, add_block([(key, value)])) for key, value in sorted(entries.items())]
    handles = add_block([]) + add_block(index)
    return file + handles.ljust(40, b"\0") + struct.pack("<Q", 0xDB4775248B80FB57)


def stored_form(value):
    """The type, shape and data of an array or of one string, and the bytes that its checksum covers."""
    if not isinstance(value, bytes):
        return TYPE_NUMBERS[value.dtype.name], value.shape, value.tobytes(), value.tobytes()
    length = struct.pack("<I", len(value))
    rest = masked_checksum(length) + value
    return 7, (), varint(len(value)) + rest, length + rest


def write_checkpoint(prefix, tensors):
    """Each tensor gets a shard of its own."""
    prefix.parent.mkdir(parents=True, exist_ok=True)
    entries = {b"": field(1, len(tensors))}
    for shard, (name, value) in enumerate(tensors.items()):
        number, sizes, data, checked = stored_form(value)
        prefix.with_name(f"{prefix.name}.data-{shard:05}-of-{len(tensors):05}").write_bytes(data)
        sizes = b"".join(field(2, field(1, size)) for size in sizes)
        described = field(1, number) + field(2, sizes) + field(3, shard) + field(5, len(data))
        entries[name.encode()] = described + b"\x35" + masked_checksum(checked)
    prefix.with_name(prefix.name + ".index").write_bytes(sorted_table(entries))


def meta_graph(graph, variables=(), inputs=None, outputs=None, tags=("serve",)):
    """The text of a MetaGraphDef that restores the resource `variables`, and perhaps has a signature."""
    saved = Graph()
    saved.nodes, saved.functions = list(graph.nodes), graph.functions
    text = "meta_info_def { " + " ".join(f'tags: "{tag}"' for tag in tags) + " }\n"
    if variables:
        operands = {"prefix": "model", "names": list(variables), "slices": [""] * len(variables)}
        sources = [saved.constant(f"save/{name}", value) for name, value in operands.items()]
        saved.add("save/read", "RestoreV2", *sources, dtypes=[FLOAT] * len(variables))
        for index, name in enumerate(variables):
            saved.add(f"save/{index}", "AssignVariableOp", name, f"save/read:{index}", dtype=FLOAT)
        saved.add("save/restore", "NoOp", *(f"^save/{index}" for index in range(len(variables))))
        text += 'saver_def { filename_tensor_name: "save/prefix:0" restore_op_name: "save/restore" }\n'
    if outputs:
        ports = [
            f'{kind} {{ key: "{key}" value {{ name: "{tensor}" }} }}'
            for kind, tensors in (("inputs", inputs or {}), ("outputs", outputs))
            for key, tensor in tensors.items()
        ]
        text += f'signature_def {{ key: "serving_default" value {{ {" ".join(ports)} }} }}\n'
    return f"{text}graph_def {{ {saved.text()} }}\n"


def write_saved_model(folder, *meta_graphs):
    folder.mkdir(parents=True, exist_ok=True)
    text = "".join(f"meta_graphs {{ {text} }}\n" for text in meta_graphs)
    (folder / "saved_model.pbtxt").write_text("saved_model_schema_version: 1\n" + text)
