"""Chunk by chunk, a model gives what it gives for the whole sequence, or it is refused."""

import json

import ir_files
import numpy as np
import onnx_models
import pytest
import tf_files
from onnx import numpy_helper

import weir

LENGTH = 12
CHUNKS = (1, 1, 3, 5, 2)
WEIGHT_SHAPES = {
    "dense": (3, 3),
    "head": (4, 2),
    "ramp": (LENGTH, 1, 1),
    "point": (3, 3, 1),
    "wide": (3, 3, 3),
    **{
        f"{cell}_{kind}": (1, gates * 4, size)
        for cell, gates in (("lstm", 4), ("gru", 3), ("rnn", 1))
        for kind, size in (("w", 3), ("r", 4))
    },
}


def random(*shape):
    return np.random.default_rng(sum(shape)).normal(0, 0.7, shape).astype(np.float32)


def onnx_file(folder, text, length=LENGTH, batch=2, inputs="", outputs="y"):
    """`text` computes the outputs from `x`, which is [length, batch, 3]."""
    model = onnx_models.parse(f"m (float[{length},{batch},3] x {inputs}) => ({outputs}) {{ {text} }}")
    model.graph.initializer.extend(
        numpy_helper.from_array(random(*shape), name) for name, shape in WEIGHT_SHAPES.items()
    )
    return onnx_models.save(model, folder)


def ints(name, *values):
    return f"{name} = Constant<value_ints = {list(values)}>() "


def check_chunks(path, x, axis=0, chunks=CHUNKS, name="x", others=None, **options):
    """Outputs with frames are joined. Any other must be right at the last chunk. Gives the model."""
    others = others or {}
    whole = weir.load(path, **options).stream().step({name: x, **others})
    model = weir.load(path, low_latency=True, **options)
    stream = model.stream()
    for _ in range(2):
        steps = [stream.step({name: part, **others}) for part in np.split(x, np.cumsum(chunks)[:-1], axis)]
        for output, expected in whole.items():
            parts = [step[output] for step in steps]
            differing = np.flatnonzero(np.not_equal(parts[-1].shape, expected.shape))
            got = np.concatenate(parts, differing[0]) if differing.size else parts[-1]
            np.testing.assert_allclose(got, expected, atol=1e-5, strict=True)
        stream.reset()
    return model


def lstm(source="x", result="y", attributes=""):
    return f"{result} = LSTM<hidden_size = 4 {attributes}>({source}, lstm_w, lstm_r) "


SCAN = """
    zero = Constant<value = float[2,3] {0, 0, 0, 0, 0, 0}>()
    last, y = Scan<num_scan_inputs = 1 OPTIONS, body = b (old, row) => (new, item) {
        mixed = MatMul(old, dense)  sum = Add(mixed, row)  new = Tanh(sum)  item = Neg(new)
    }>(zero, x)
"""
LOOP = """
    zero = Constant<value = float[2,3] {0, 0, 0, 0, 0, 0}>()
    yes = Constant<value = bool {1}>()
    size = Shape<end = 1>(x)  count = Squeeze(size)
    last, y = Loop<body = b (int64 i, bool on, old) => (bool still, new, item) {
        still = Identity(on)  READ  sum = Add(old, row)  new = Tanh(sum)  item = Neg(new)
    }>(count, yes, zero)
"""
STREAMABLE = {
    "lstm": lstm(result="y, last"),
    "clipped lstm": lstm(result="y, last", attributes=", clip = 0.5"),
    "gru": "y, last = GRU<hidden_size = 4, linear_before_reset = 1>(x, gru_w, gru_r)",
    "rnn": "y, last = RNN<hidden_size = 4>(x, rnn_w, rnn_r)",
    "scan": SCAN.replace("OPTIONS", ""),
    "loop": LOOP.replace("READ", "row = Gather(x, i)"),
    "loop that slices": LOOP.replace(
        "READ",
        ints("first", 0) + ints("one", 1) + "from = Unsqueeze(i, first)  to = Add(from, one) "
        "part = Slice(x, from, to, first)  row = Squeeze(part, first)",
    ),
    "loop that uses its counter": LOOP.replace(
        "READ", "frame = Gather(x, i)  time = Cast<to = 1>(i)  wave = Sin(time)  row = Mul(frame, wave)"
    ),
    "layers around": ints("rows", -1, 3)
    + ints("end", -1)
    + """shape = Shape(x)  flat = Reshape(x, rows)  mixed = MatMul(flat, dense)  back = Reshape(mixed, shape)
    turned = Transpose<perm = [1, 2, 0]>(back)  filtered = Conv(turned, point)
    again = Transpose<perm = [2, 0, 1]>(filtered)
    level = ReduceMean(again, end)  centred = Sub(again, level)"""
    + lstm("centred", "hidden")
    + "logits = MatMul(hidden, head)  y = Softmax(logits)  last = Gather(logits, end)",
}


@pytest.mark.parametrize("length", [LENGTH, "time"])
@pytest.mark.parametrize("kind", STREAMABLE)
def test_onnx(tmp_path, kind, length):
    check_chunks(onnx_file(tmp_path, STREAMABLE[kind], length, outputs="y, last"), random(LENGTH, 2, 3))


def test_constants_for_the_fixed_length_do_no_harm(tmp_path):
    text = ints("rows", LENGTH * 2, 4) + ints("back", LENGTH, 2, 2) + lstm(result="hidden")
    text += """flat = Reshape(hidden, rows)  mixed = MatMul(flat, head)  shaped = Reshape(mixed, back)
        ones = ConstantOfShape<value = float[1] {1}>(back)  y = Add(shaped, ones)"""
    model = check_chunks(onnx_file(tmp_path, text), random(LENGTH, 2, 3))
    assert model.inputs[0].shape == (None, 2, 3)


def test_the_carried_values_are_listed_state_with_any_batch(tmp_path):
    path = onnx_file(tmp_path, "[memory] " + lstm(), "time", "batch")
    model = check_chunks(path, random(LENGTH, 5, 3))
    assert model.state == (("memory/h", "float32", (None, 4)), ("memory/c", "float32", (None, 4)))

    first, second = model.stream(), model.stream()
    frame = {"x": random(1, 5, 3)}
    first.step(frame)
    for name, value in first.state.items():
        second.state[name] = value
    np.testing.assert_array_equal(first.step(frame)["y"], second.step(frame)["y"])
    with pytest.raises(weir.Error, match="reset the stream"):
        first.step({"x": random(1, 2, 3)})
    with pytest.raises(weir.Error, match="one or more frames"):
        first.step({"x": random(0, 5, 3)})


def test_many_chunk_lengths(tmp_path):
    chunks = range(1, 20)
    check_chunks(onnx_file(tmp_path, lstm(), "time"), random(sum(chunks), 2, 3), chunks=chunks)


WITH_INITIAL_STATE = 'y, hn = GRU<hidden_size = 4>(x, gru_w, gru_r, "", "", h0)'


def test_an_initial_state_input_counts_in_the_first_chunk(tmp_path):
    path = onnx_file(tmp_path, WITH_INITIAL_STATE, inputs=", float[1,2,4] h0", outputs="y, hn")
    check_chunks(path, random(LENGTH, 2, 3), others={"h0": random(1, 2, 4)})


def test_what_a_pair_carries_is_not_kept_twice(tmp_path):
    path = onnx_file(tmp_path, WITH_INITIAL_STATE, inputs=", float[1,2,4] h0", outputs="y, hn")
    model = check_chunks(path, random(LENGTH, 2, 3), state={"h0": "hn"})
    assert [port.name for port in model.state] == ["h0"]


@pytest.mark.parametrize("length", [1, 3, "time"])
def test_a_unit_gru_goes_on_from_call_to_call(tmp_path, length):
    text = f"""m (float[{length},1,1] x) => (y) <float[1,3,1] w = {{1, 1, 1}}>
        {{ y = GRU<hidden_size = 1>(x, w, w) }}"""
    stream = onnx_models.load(text, tmp_path, low_latency=True).stream()
    outputs = [value for count in (1, 1, 2) for value in stream.step({"x": [[[1]]] * count})["y"].flat]
    np.testing.assert_allclose(outputs, [0.204824, 0.346753, 0.451697, 0.532541], atol=1e-6)


FIRST = ints("first", 0)
REFUSED = {
    "reverse": (lstm(attributes=', direction = "reverse"'), "backward"),
    "reverse with clip": (lstm(attributes=', direction = "reverse", clip = 0.5'), "backward"),
    "bidirectional": (
        "w = Concat<axis = 0>(rnn_w, rnn_w)  r = Concat<axis = 0>(rnn_r, rnn_r) "
        'y = RNN<hidden_size = 4, direction = "bidirectional">(x, w, r)',
        "bidirectional",
    ),
    "backward scan": (SCAN.replace("OPTIONS", ", scan_input_directions = [1]"), "backward"),
    "no recurrence": ("y = Relu(x)", "no recurrent layer"),
    "mean over time": (
        FIRST + "level = ReduceMean(x, first)  z = Sub(x, level) " + lstm("z"),
        "across frames",
    ),
    "softmax over time": (lstm(result="z") + "y = Softmax<axis = 0>(z)", "across frames"),
    "first frame": (FIRST + lstm(result="z") + "y = Gather(z, first)", "across frames"),
    "convolution": (
        "a = Transpose<perm = [1, 2, 0]>(x)  b = Conv<pads = [1, 1]>(a, wide) "
        "c = Transpose<perm = [2, 0, 1]>(b) " + lstm("c"),
        "across frames",
    ),
    "attention": (
        lstm(result="z") + "a = Transpose<perm = [1, 2, 0, 3]>(z)  b = Transpose<perm = [1, 2, 3, 0]>(z) "
        "y = MatMul(a, b)",
        "relates different frames",
    ),
    "encoder and decoder": (
        lstm(result="unused, code") + 'y = RNN<hidden_size = 4>(x, rnn_w, rnn_r, "", "", code)',
        "end of the sequence",
    ),
    "positions": (
        "size = Shape<end = 1>(x) "
        + FIRST
        + "places = Slice(ramp, first, size)  z = Add(x, places) "
        + lstm("z"),
        "place in the sequence",
    ),
    "whole sequence in a loop": (
        LOOP.replace(
            "READ", FIRST + "frame = Gather(x, i)  all = ReduceMax(x, first)  row = Sub(frame, all)"
        ).replace("2,3", "1,2,3"),
        "across frames",
    ),
}


@pytest.mark.parametrize("length", [LENGTH, "time"])
@pytest.mark.parametrize("kind", REFUSED)
def test_what_would_differ_is_refused_with_the_reason(tmp_path, kind, length):
    text, reason = REFUSED[kind]
    path = onnx_file(tmp_path, text, length)
    weir.load(path).stream().step({"x": random(LENGTH, 2, 3)})
    with pytest.raises(weir.Error, match=f"cannot run with low latency: .*{reason}"):
        weir.load(path, low_latency=True)


def test_a_result_that_depends_on_the_length_is_refused(tmp_path):
    text = lstm(result="z") + "size = Shape<end = 1>(x)  count = Cast<to = 1>(size)  y = Div(z, count)"
    with pytest.raises(weir.Error, match="depend on the length"):
        weir.load(onnx_file(tmp_path, text, "time"), low_latency=True)


def test_state_that_counts_calls_is_refused(tmp_path):
    text = "z = Add(x, calls)  next = Cos(calls) " + lstm("z")
    path = onnx_file(tmp_path, text, inputs=", float[1] calls", outputs="y, next")
    with pytest.raises(weir.Error, match="change with each chunk"):
        weir.load(path, state={"calls": "next"}, low_latency=True)


@pytest.mark.parametrize(("length", "part_size"), [(LENGTH, 1), ("?", 1), ("2..50", 1), (LENGTH, 2)])
def test_tensor_iterator(tmp_path, length, part_size):
    path = ir_files.running_sum(length, part_size).save(tmp_path)
    model = check_chunks(path, random(1, LENGTH), axis=1, chunks=(2, 6, 4) if part_size == 2 else CHUNKS)
    assert model.state == (("sum/state_0", "float32", (1, part_size)),)


def test_a_backward_tensor_iterator_is_refused(tmp_path):
    with pytest.raises(weir.Error, match="'sum'.*backward"):
        ir_files.running_sum(start=-1, end=0, stride=-1).load(tmp_path, low_latency=True)


def test_openvino_sequence(tmp_path):
    net = ir_files.Net()
    operands = [
        random(2, 1, 4),
        random(2, 1, 4),
        [LENGTH] * 2,
        random(1, 16, 3),
        random(1, 16, 4),
        random(1, 16),
    ]
    x = net.parameter("x", [2, LENGTH, 3])
    outputs = net.add("LSTMSequence", x, *operands, opset=5, outputs=3, hidden_size=4, direction="forward")
    for port, name in zip(outputs, "yhc"):
        net.result(port, name)
    check_chunks(net.save(tmp_path), random(2, LENGTH, 3), axis=1)


@pytest.mark.parametrize("length", [LENGTH, -1])
def test_tensorflow_frames_and_tensor_arrays(tmp_path, length):
    graph = tf_files.Graph()
    x = graph.placeholder("x", sizes=(length, 3))
    zero, one = graph.constant("zero", 0), graph.constant("one", 1)
    count = graph.add("count", "GatherV2", graph.add("shape", "Shape", x), zero, zero)
    positions = graph.add("positions", "Range", zero, count, one)
    for name in ("frames", "results"):
        graph.add(name, "TensorArrayV3", count, dtype=tf_files.FLOAT)
    filled = graph.add("filled", "TensorArrayScatterV3", "frames", positions, x, "frames:1")

    def body(index, state, flow, limit, step, frames, frames_flow, results):
        frame = graph.add("frame", "TensorArrayReadV3", frames, index, frames_flow, dtype=tf_files.FLOAT)
        state = graph.add("state", "Tanh", graph.add("sum", "AddV2", state, frame))
        written = graph.add("write", "TensorArrayWriteV3", results, index, state, flow)
        return graph.add("increment", "AddV2", index, step), state, written

    condition = lambda index, state, flow, limit, *_: graph.add("less", "Less", index, limit)
    starts = [zero, graph.constant("start", [0.5, 0.0, -0.5]), "results:1"]
    _, last, flow = graph.loop("rnn", starts, [count, one, "frames", filled, "results"], condition, body)
    graph.add("y", "TensorArrayGatherV3", "results", positions, flow, dtype=tf_files.FLOAT)
    path = tmp_path / "graph.pbtxt"
    path.write_text(graph.text())
    assert len(check_chunks(path, random(LENGTH, 3), inputs=["x"], outputs=["y", last]).state) == 1


def test_tensorflow_block_op(tmp_path):
    graph = tf_files.Graph()
    count = graph.add("count", "Cast", graph.constant("length", LENGTH), DstT=tf_files.Text("type: DT_INT64"))
    shapes = {"c": (2, 4), "h": (2, 4), "w": (7, 16), "wci": (4,), "wcf": (4,), "wco": (4,), "b": (16,)}
    operands = [graph.constant(name, random(*shape)) for name, shape in shapes.items()]
    graph.add("lstm", "BlockLSTM", count, graph.placeholder("x", sizes=(LENGTH, 2, 3)), *operands)
    path = tmp_path / "graph.pbtxt"
    path.write_text(graph.text())
    check_chunks(path, random(LENGTH, 2, 3), inputs=["x"], outputs=["lstm:6"])


def test_a_frozen_keras_gru_takes_a_frame_at_a_time(corpus):
    path = corpus / "models/precise_marvin/marvin.pb"
    options = {"name": "net_input:0", "inputs": ["net_input:0"], "outputs": ["dense_1/BiasAdd:0"]}
    check_chunks(path, random(1, 29, 13), axis=1, chunks=[1] * 29, **options)


def test_a_model_that_takes_one_frame_and_keeps_its_own_state_is_unchanged(corpus):
    path = corpus / "models/dtln_saved_model/dtln_saved_model"
    plain, low_latency = (weir.load(path, low_latency=flag).stream() for flag in (False, True))
    for block in random(3, 1, 512):
        expected = plain.step({"input_1": block})["conv1d_1"]
        np.testing.assert_allclose(low_latency.step({"input_1": block})["conv1d_1"], expected, atol=1e-5)


def test_the_command(tmp_path, command):
    path = ir_files.running_sum().save(tmp_path)
    assert "sum/state_0" in command("inspect", path, "--low-latency")
    command("run", path, "--low-latency", "-i", "x=[[1,2]]", "-o", "out.npz")
    assert np.load(tmp_path / "out.npz")["y"].ravel().tolist() == [1, 3]


def test_inspect_suggests_exactly_the_pairs_of_the_recorded_models(corpus):
    for path in sorted(corpus.glob("models/*/case.json")):
        case = json.loads(path.read_text())
        assert weir.inspect(path.parent / case["model"]).likely_state == case["state"], path


@pytest.mark.parametrize(
    "pairs",
    [
        {"c": "c_next", "c_len": "c_len_next"},
        {"h0": "hn", "c0": "cn"},
        {"past_key_values.0.key": "present.0.key", "past_key_values.0.value": "present.0.value"},
    ],
)
def test_likely_pairs_go_by_name_before_order(tmp_path, pairs):
    net = ir_files.Net()
    net.result(net.add("ReLU", net.parameter("wav_in", [2])), "wav_out")
    inputs = {name: net.parameter(name, [2]) for name in pairs}
    for name, output in reversed(pairs.items()):
        net.result(net.add("ReLU", inputs[name]), output)
    assert weir.inspect(net.save(tmp_path)).likely_state == pairs
