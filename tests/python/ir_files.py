"""Writes OpenVINO IR, for tests that run without OpenVINO."""

import dataclasses
import xml.etree.ElementTree as ET

import numpy as np

import weir

TYPE_NAMES = {
    "float32": "f32",
    "float16": "f16",
    "int32": "i32",
    "int64": "i64",
    "uint8": "u8",
    "bool": "boolean",
}


@dataclasses.dataclass
class Port:
    """An output of a layer."""

    layer: ET.Element
    element: ET.Element | None

    def named(self, names):
        self.element.set("names", names)
        return self


def spell(value):
    if isinstance(value, list | tuple):
        return ",".join(map(spell, value))
    return str(value).lower() if isinstance(value, bool) else str(value)


def child(parent, tag, **attributes):
    return ET.SubElement(parent, tag, {key: spell(value) for key, value in attributes.items()})


class Net:
    """A net, or the body of one of its layers. Its ports show no dimensions, which a reader must not need."""

    def __init__(self, version=11, weights=None):
        self.root = ET.Element("net", name="test", version=str(version))
        self.layers, self.edges = child(self.root, "layers"), child(self.root, "edges")
        self.weights = bytearray() if weights is None else weights

    def body(self):
        return Net(weights=self.weights)

    def add(self, op, *inputs, opset=1, outputs=1, name=None, precision="UNSPECIFIED", **data):
        """Inputs that are not ports become constants. Gives one port, or a list of several."""
        inputs = [value if isinstance(value, Port) else self.constant(value) for value in inputs]
        number = len(self.layers)
        layer = child(
            self.layers, "layer", id=number, name=name or f"{op}_{number}", type=op, version=f"opset{opset}"
        )
        child(layer, "data", **data)
        input_ports, output_ports = child(layer, "input"), child(layer, "output")
        for index, source in enumerate(inputs):
            child(input_ports, "port", id=index)
            ends = {"from-layer": source.layer.get("id"), "from-port": source.element.get("id")}
            child(self.edges, "edge", **ends, **{"to-layer": number, "to-port": index})
        ports = [
            Port(layer, child(output_ports, "port", id=len(inputs) + index, precision=precision))
            for index in range(outputs)
        ]
        return ports if outputs > 1 else (ports or [Port(layer, None)])[0]

    def parameter(self, name, shape, element_type="f32"):
        return self.add("Parameter", name=name, shape=shape, element_type=element_type).named(name)

    def constant(self, value):
        """Python's floats become f32."""
        if not isinstance(value, np.ndarray | np.generic):
            value = np.array(value, np.float32 if np.asarray(value).dtype.kind == "f" else None)
        place = {"offset": len(self.weights), "size": value.nbytes}
        self.weights += value.tobytes()
        return self.add("Const", element_type=TYPE_NAMES[value.dtype.name], shape=value.shape, **place)

    def result(self, source, name=None):
        return self.add("Result", source.named(name) if name else source, outputs=0)

    def read(self, variable, *initial, opset=6, **data):
        return self.add("ReadValue", *initial, opset=opset, variable_id=variable, **data)

    def assign(self, variable, value, opset=6):
        return self.add("Assign", value, opset=opset, outputs=0, variable_id=variable)

    def save(self, folder, name="model"):
        path = folder / f"{name}.xml"
        ET.indent(self.root)
        ET.ElementTree(self.root).write(path, encoding="utf-8", xml_declaration=True)
        if self.weights:
            path.with_suffix(".bin").write_bytes(self.weights)
        return path

    def load(self, folder, **options):
        return weir.load(self.save(folder), **options)


def attach(port, body, inputs, outputs, back_edges=(), prefix=""):
    """Gives the layer of `port` a body. Map entries are (outer port id, body port, attributes)."""
    port_map = child(port.layer, f"{prefix}port_map")
    for tag, entries in (("input", inputs), ("output", outputs)):
        for outer, inner, attributes in entries:
            child(
                port_map, tag, external_port_id=outer, internal_layer_id=inner.layer.get("id"), **attributes
            )
    edges = child(port.layer, "back_edges")
    for source, target in back_edges:
        child(edges, "edge", **{"from-layer": source.layer.get("id"), "to-layer": target.layer.get("id")})
    child(port.layer, f"{prefix}body").extend([body.layers, body.edges])


def running_sum(length=6, part_size=1, **slicing):
    """A TensorIterator that adds up the parts of `x`, which is [1, length], into `y` and `total`."""
    net = Net()
    body = net.body()
    part, before = body.parameter("part", [1, part_size]), body.parameter("before", [1, part_size])
    after = body.result(body.add("Add", part, before))
    start = np.zeros((1, part_size), np.float32)
    y, total = net.add("TensorIterator", net.parameter("x", [1, length]), start, outputs=2, name="sum")
    slicing = {"axis": 1, "part_size": part_size, **slicing}
    attach(
        y,
        body,
        [(0, part, slicing), (1, before, {})],
        [(2, after, slicing), (3, after, {})],
        [(after, before)],
    )
    net.result(y, "y")
    net.result(total, "total")
    return net
