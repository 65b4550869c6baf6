"""The recorded TensorFlow cases through TF_SessionRun."""

import ctypes
import json
from ctypes import byref, c_char_p, c_int, c_int64, c_size_t, c_void_p

import numpy as np
import pytest

TYPES = {1: "f4", 2: "f8", 3: "i4", 4: "u1", 5: "i2", 6: "i1", 8: "c8", 9: "i8", 10: "?", 17: "u2", 18: "c16"}
TYPES |= {19: "f2", 22: "u4", 23: "u8"}
STRING, STRING_BYTES = 7, 24
RETURN_POINTERS = """NewStatus NewGraph NewSession NewSessionOptions AllocateTensor
    NewImportGraphDefOptions LoadSessionFromSavedModel GraphOperationByName TensorData StringGetDataPointer
    NewCheckpointReader CheckpointReaderGetVariable CheckpointReaderGetTensor"""


class Pointer(c_void_p):
    """Unlike c_void_p, it is not turned into an int when a function returns it."""


class Output(ctypes.Structure):
    _fields_ = (("operation", c_void_p), ("index", c_int))


class Buffer(ctypes.Structure):
    _fields_ = (("data", c_void_p), ("length", c_size_t))


@pytest.fixture(scope="module")
def tf(build):
    library = ctypes.CDLL(build / "lib/weir/libtensorflow.so.2")
    for name in RETURN_POINTERS.split():
        getattr(library, "TF_" + name).restype = Pointer
    library.TF_Message.restype = c_char_p
    return library


def fields(message, number):
    """The strings and messages with that field number, in a message that has only those and varints."""
    place = 0

    def varint():
        nonlocal place
        value = shift = 0
        while shift == 0 or message[place - 1] & 128:
            value |= (message[place] & 127) << shift
            place, shift = place + 1, shift + 7
        return value

    while place < len(message):
        tag, size = varint(), varint()
        if tag & 7 == 2:
            place += size
            if tag >> 3 == number:
                yield message[place - size : place]


def entries(message, number):
    return {next(fields(entry, 1)).decode(): next(fields(entry, 2), b"") for entry in fields(message, number)}


def to_tensor(tf, array):
    dims = (c_int64 * array.ndim)(*array.shape)
    if array.dtype.kind != "S":
        number = next(number for number, name in TYPES.items() if array.dtype == name)
        tensor = tf.TF_AllocateTensor(number, dims, array.ndim, c_size_t(array.nbytes))
        ctypes.memmove(tf.TF_TensorData(tensor), array.tobytes(), array.nbytes)
        return tensor
    tensor = tf.TF_AllocateTensor(STRING, dims, array.ndim, c_size_t(array.size * STRING_BYTES))
    for i, text in enumerate(array.flat):
        tf.TF_StringCopy(
            Pointer(tf.TF_TensorData(tensor).value + i * STRING_BYTES), bytes(text), c_size_t(len(text))
        )
    return tensor


def take_array(tf, tensor):
    shape = [tf.TF_Dim(tensor, axis) for axis in range(tf.TF_NumDims(tensor))]
    data = tf.TF_TensorData(tensor)
    if tf.TF_TensorType(tensor) == STRING:
        strings = [Pointer(data.value + i * STRING_BYTES) for i in range(tf.TF_TensorElementCount(tensor))]
        array = np.array(
            [ctypes.string_at(tf.TF_StringGetDataPointer(s), tf.TF_StringGetSize(s)) for s in strings], "S"
        )
    else:
        array = np.frombuffer(
            ctypes.string_at(data, tf.TF_TensorByteSize(tensor)), TYPES[tf.TF_TensorType(tensor)]
        )
    tf.TF_DeleteTensor(tensor)
    return array.reshape(shape)


class Session:
    def __init__(self, tf, path, signature):
        self.tf, self.status, self.graph = tf, tf.TF_NewStatus(), tf.TF_NewGraph()
        self.inputs, self.outputs = {}, {}
        if path.is_dir():
            meta_graph = next(fields((path / "saved_model.pb").read_bytes(), 2))
            tags = list(fields(next(fields(meta_graph, 1)), 4))
            chosen = (c_char_p * len(tags))(*tags), len(tags)
            self.session = self.call(
                tf.TF_LoadSessionFromSavedModel, None, None, bytes(path), *chosen, self.graph, None
            )
            ports = entries(meta_graph, 5).get(signature, b"")
            self.inputs, self.outputs = entries(ports, 1), entries(ports, 2)
        else:
            message = path.read_bytes()
            buffer = Buffer(ctypes.cast(message, c_void_p), len(message))
            self.call(tf.TF_GraphImportGraphDef, self.graph, byref(buffer), tf.TF_NewImportGraphDefOptions())
            self.session = self.call(tf.TF_NewSession, self.graph, tf.TF_NewSessionOptions())

    def call(self, function, *arguments):
        result = function(*arguments, self.status)
        assert self.tf.TF_GetCode(self.status) == 0, self.tf.TF_Message(self.status)
        return result

    def find(self, name, ports):
        node, _, index = (next(fields(ports[name], 1)).decode() if name in ports else name).partition(":")
        return Output(self.tf.TF_GraphOperationByName(self.graph, node.encode()), int(index or 0))

    def run(self, feeds, fetches, targets=()):
        values = (Pointer * len(feeds))(*(to_tensor(self.tf, array) for array in feeds.values()))
        results = (Pointer * len(fetches))()
        fed = (Output * len(feeds))(*(self.find(name, self.inputs) for name in feeds))
        fetched = (Output * len(fetches))(*(self.find(name, self.outputs) for name in fetches))
        nodes = (c_void_p * len(targets))(*(self.find(name, {}).operation for name in targets))
        arguments = fed, values, len(fed), fetched, results, len(fetched), nodes, len(nodes)
        self.call(self.tf.TF_SessionRun, self.session, None, *arguments, None)
        for value in values:
            self.tf.TF_DeleteTensor(value)
        return {name: take_array(self.tf, result) for name, result in zip(fetches, results, strict=True)}

    def close(self):
        self.tf.TF_DeleteGraph(self.graph)
        self.call(self.tf.TF_DeleteSession, self.session)


def check_case(tf, folder, case):
    data = np.load(folder / "data.npz")
    session = Session(tf, folder / case["model"], case["signature"])
    for name in case["init"]:
        session.run({}, [], [name])
    for step in range(case["steps"]):
        feeds = {name: data[f"{step}/{key}"] for name, key in case["inputs"].items()}
        for name, got in session.run(feeds, list(case["outputs"])).items():
            want = data[f"{step}/{case['outputs'][name]}"]
            assert got.shape == want.shape, name
            if want.dtype.kind in "fc":
                assert np.allclose(got, want, case["rtol"], case["atol"], equal_nan=True), name
            else:
                assert np.array_equal(got, want), name
    session.close()


def test_recorded_cases(tf, corpus):
    failures, count = [], 0
    for path in sorted(corpus.glob("tensorflow/**/case.json")):
        case = json.loads(path.read_text())
        model = path.parent / case["model"]
        # The C API imports no text, and NumPy lacks some types.
        if "dtypes" in case or not (model.suffix == ".pb" or (model / "saved_model.pb").exists()):
            continue
        count += 1
        try:
            check_case(tf, path.parent, case)
        except AssertionError as error:
            failures.append(f"{path.parent.name}: {str(error)[:300]}")
    assert count > 0
    assert not failures, f"{len(failures)} of {count} fail:\n" + "\n".join(failures)


def test_checkpoint_reader(tf, corpus):
    prefix = next(corpus.glob("models/dtln_saved_model/**/variables.index")).with_suffix("")
    status = tf.TF_NewStatus()
    reader = tf.TF_NewCheckpointReader(bytes(prefix), status)
    assert tf.TF_CheckpointReaderSize(reader) > 1
    for index in range(tf.TF_CheckpointReaderSize(reader)):
        name = tf.TF_CheckpointReaderGetVariable(reader, index)
        array = take_array(tf, tf.TF_CheckpointReaderGetTensor(reader, name, status))
        assert array.ndim == tf.TF_CheckpointReaderGetVariableNumDims(reader, name)
    assert not tf.TF_CheckpointReaderGetTensor(reader, b"missing", status)
    tf.TF_DeleteCheckpointReader(reader)
