"""The graphs that TensorFlow's own differentiation builds run as they are, and Weir's gradients agree."""

import numpy as np
import pytest
from tf_harness import (
    Draw,
    assert_same,
    compare_graph,
    note_exercised,
    op_def_registry,
    run_tensorflow,
    tf,
    tf1,
)

import weir

raw = tf.raw_ops
IMAGES = [(2, 5, 6, 3)]
BOXES = np.float32([[0.1, 0.2, 0.8, 0.7], [0.9, -0.2, 0.15, 0.65], [0.05, 0.1, 0.45, 1.2]])
LSTM_WEIGHTS = [(2, 4), (2, 4), (7, 16), (4,), (4,), (4,), (16,)]
LSTM_NAMES = ["x", "cs_prev", "h_prev", "w", "wci", "wcf", "wco", "b"]
POOL = dict(ksize=[1, 2, 3, 1], strides=[1, 2, 1, 1], padding="SAME")


def block_lstm(*inputs):
    outputs = raw.BlockLSTM(**dict(zip(LSTM_NAMES, inputs)), use_peephole=True, seq_len_max=5)
    return outputs.cs + outputs.h * 2


def segments(function, **options):
    def layer(x):
        return function(x, [4, 0, 4, 2], [0, 0, 2, 2], **options)

    return layer


def recurrence(x, w):
    return tf.scan(lambda h, row: tf.tanh(h @ w + row), x, tf.zeros_like(x[0]))


def growing_array(x):
    def trip(index, array):
        return index + 1, array.write(index, tf.sin(x) * tf.cast(index, x.dtype))

    array = tf.TensorArray(x.dtype, 0, dynamic_size=True, clear_after_read=False)
    array = tf.while_loop(lambda index, _: index < 5, trip, (0, array))[1]
    return array.stack() * array.read(2) * array.read(2)


def branching_loop(x):
    def trip(index, y):
        return index + 1, tf.cond(tf.reduce_sum(y) > 0, lambda: tf.sin(y) - 1, lambda: y * x + 1)

    return tf.while_loop(lambda index, _: index < 5, trip, (0, x))[1]


LAYERS = {
    **{
        method: (IMAGES, lambda x, method=method: tf.image.resize(x, [8, 4], method))
        for method in ("nearest", "bilinear", "bicubic", "lanczos3")
    },
    "aligned": (IMAGES, lambda x: tf1.image.resize_bilinear(x, [3, 9], align_corners=True)),
    "crop": ([*IMAGES, (3, 4)], lambda x, d: tf.image.crop_and_resize(x, BOXES + d / 99, [1, 0, 1], [3, 4])),
    "nearest_crop": (IMAGES, lambda x: tf.image.crop_and_resize(x, BOXES, [1, 0, 1], [1, 4], "nearest")),
    "reflect": ([(3, 4)], lambda x: tf.pad(x, [[2, 1], [0, 3]], "REFLECT")),
    "symmetric": ([(3, 4)], lambda x: tf.pad(x, [[3, 1], [1, 2]], "SYMMETRIC")),
    "lrn": (IMAGES, lambda x: tf.nn.lrn(x, 1, 2, 0.3, 0.7)),
    "max_pool": (IMAGES, lambda x: raw.MaxPoolV2(input=x, **POOL)),
    "argmax": (IMAGES, lambda x: raw.MaxPoolWithArgmax(input=x, **POOL)[0]),
    "batch_argmax": (
        IMAGES,
        lambda x: raw.MaxPoolWithArgmax(input=x, include_batch_in_index=True, **POOL)[0],
    ),
    "batch_norm": ([*IMAGES, (3,), (3,)], lambda *inputs: tf1.nn.fused_batch_norm(*inputs)[0]),
    "lstm": ([(5, 2, 3), *LSTM_WEIGHTS], block_lstm),
    **{
        f"segment_{kind}_{sparse}": (
            [(5, 3)],
            segments(getattr(tf.sparse, f"segment_{kind}"), sparse_gradient=sparse),
        )
        for kind in ("sum", "mean", "sqrt_n")
        for sparse in (False, True)
    },
    "stopped": ([(4,)], lambda x: x * tf.stop_gradient(tf.sin(x))),
    "solve": ([(3, 3), (3, 2)], lambda a, b: tf.linalg.solve(a + 3 * tf.eye(3), b)),
}
LOOPS = {
    "recurrence": ([(6, 2, 3), (3, 3)], recurrence),
    "map": ([(6, 3)], lambda x: tf.map_fn(lambda row: row * tf.reduce_sum(row), x)),
    "growing_array": ([(3,)], growing_array),
    "branching_loop": ([(3,)], branching_loop),
}


def save(graph, folder):
    (folder / "graph.pb").write_bytes(graph.as_graph_def().SerializeToString())
    return folder / "graph.pb"


def check_gradients(shapes, layer, folder):
    draw = Draw(0, "float32")
    with tf.Graph().as_default() as graph:
        xs = [tf1.placeholder(tf.float32, shape) for shape in shapes]
        y = layer(*xs)
        seed = tf.cos(tf.reshape(tf.range(tf.size(y), dtype=y.dtype), tf.shape(y)))
        # The second differentiation has arrays of its own.
        first, second = (
            [tf.convert_to_tensor(each).name for each in tf.gradients(y, xs, seed)] for _ in "12"
        )
    feeds = {x.name: draw.tensor(shape, None, -1, 1) for x, shape in zip(xs, shapes)}
    compare_graph(graph, feeds, first + second, slack=4)

    [[seed_value, *expected]] = run_tensorflow(graph, feeds, [seed.name, *first])
    model = weir.load(save(graph, folder), inputs=list(feeds), outputs=[y.name]).gradient(y.name, list(feeds))
    own = model.stream().step(feeds | {f"d/{y.name}": seed_value})
    for name, wanted in zip(feeds, expected):
        assert_same(own[f"d/{name}"], wanted, 4, name)


@pytest.mark.parametrize("name", LAYERS)
def test_layers(name, tmp_path):
    check_gradients(*LAYERS[name], tmp_path)


@pytest.mark.parametrize("has_functions", [False, True])
@pytest.mark.parametrize("name", LOOPS)
def test_loops(name, has_functions, tmp_path):
    (tf1.enable_control_flow_v2 if has_functions else tf1.disable_control_flow_v2)()
    try:
        check_gradients(*LOOPS[name], tmp_path)
    finally:
        tf1.enable_control_flow_v2()


@pytest.mark.parametrize("peepholes", [False, True])
@pytest.mark.parametrize(
    ("forward", "backward", "steps"),
    [("LSTMBlockCell", "LSTMBlockCellGrad", []), ("BlockLSTMV2", "BlockLSTMGradV2", [5])],
)
def test_lstm_gradient_ops(forward, backward, steps, peepholes):
    """`tf.gradients` never builds these."""
    draw = Draw(0, "float32")
    with tf.Graph().as_default() as graph:
        shapes = dict(zip(LSTM_NAMES, [(*steps, 2, 3), *LSTM_WEIGHTS]))
        inputs = {name: tf1.placeholder(tf.float32, shape) for name, shape in shapes.items()}
        given = dict(inputs, use_peephole=peepholes) | ({"seq_len_max": 5} if steps else {})
        saved = getattr(raw, forward)(**given, cell_clip=0.5)._asdict()
        seeds = dict(cs_grad=tf.sin(saved["h"]), h_grad=tf.cos(saved["cs"]))
        if not steps:
            del saved["h"]
        gradients = getattr(raw, backward)(**given, **saved, **seeds)
    feeds = {inputs[name]: draw.tensor(shape, None, -1, 1) for name, shape in shapes.items()}
    compare_graph(graph, feeds, gradients, slack=4)


def test_the_gru_gradient_op():
    draw = Draw(0, "float32")
    shapes = dict(x=(2, 3), h_prev=(2, 4), w_ru=(7, 8), w_c=(7, 4), b_ru=(8,), b_c=(4,))
    with tf.Graph().as_default() as graph:
        inputs = {name: tf1.placeholder(tf.float32, shape) for name, shape in shapes.items()}
        r, u, c, h = raw.GRUBlockCell(**inputs)
        gradients = raw.GRUBlockCellGrad(**inputs, r=r, u=u, c=c, d_h=tf.cos(h))
    feeds = {inputs[name]: draw.tensor(shape, None, -1, 1) for name, shape in shapes.items()}
    compare_graph(graph, feeds, gradients, slack=4)


COMMON = ["Ftrl", "FtrlV2", "ProximalAdagrad", "ProximalGradientDescent"]
SPARSE = COMMON + ["Momentum", "Adagrad", "Adadelta", "RMSProp", "CenteredRMSProp"]
UPDATES = [
    *(f"{kind}Apply{name}" for kind in ("", "Resource") for name in COMMON),
    *(f"{kind}SparseApply{name}" for kind in ("", "Resource") for name in SPARSE),
    "ResourceSparseApplyKerasMomentum",
    "ResourceSparseApplyAdagradV2",
]


@pytest.mark.parametrize(("rows", "flag"), [([3, 0, 1], False), ([2, 0, 2], True)])
@pytest.mark.parametrize("op", UPDATES)
def test_updates(op, rows, flag):
    definition, draw = op_def_registry.get(op), Draw(0, "float32")
    with tf.Graph().as_default() as graph:
        given = {attribute.name: flag for attribute in definition.attr if attribute.type == "bool"}
        gradient, indices = tf1.placeholder(tf.float32, [None, 2]), tf1.placeholder(tf.int32, [3])
        variables, feeds = (
            [],
            {gradient: draw.tensor([3 if "Sparse" in op else 4, 2], None, -1, 1), indices: np.int32(rows)},
        )
        for argument in definition.input_arg:
            if argument.is_ref or not argument.type_attr:
                low = 2 if argument.name == "ms" else 0.5
                variables.append(
                    tf1.Variable(draw.tensor([4, 2], None, low, low + 0.5), use_resource=not argument.is_ref)
                )
                given[argument.name] = variables[-1] if argument.is_ref else variables[-1].handle
            else:
                special = {"grad": gradient, "delta": gradient, "indices": indices, "lr_power": -0.4}
                given[argument.name] = special.get(argument.name, draw.tensor([], None, 0.1, 0.5))
        with tf.control_dependencies([getattr(raw, op)(**given)]):
            values = [variable.read_value() + 0 for variable in variables]
        compare_graph(graph, feeds, values, init=[tf1.global_variables_initializer()], steps=2, slack=2)


@pytest.mark.parametrize("sharded", [False, True])
def test_a_graph_saves_and_restores_where_its_caller_says(sharded, tmp_path):
    with tf.Graph().as_default() as graph:
        counts = []
        for device in range(2):
            with tf.device(f"/cpu:{device}"):
                counts.append(tf1.Variable([1.0, device], name=f"count{device}"))
        saver = tf1.train.Saver(sharded=sharded).saver_def
        with tf.control_dependencies([graph.get_operation_by_name(saver.restore_op_name)]):
            tf.add(counts[0].read_value(), counts[1].read_value(), "restored")
        tf1.global_variables_initializer()
    (tmp_path / "model").mkdir()
    path, prefix = save(graph, tmp_path / "model"), str(tmp_path / "saved")
    fed = saver.filename_tensor_name

    def run(output, feeds):
        return (
            weir.load(path, inputs=list(feeds), outputs=[output], init=["init"]).stream().step(feeds)[output]
        )

    run(saver.save_tensor_name, {fed: prefix.encode()})
    assert tf.train.load_variable(prefix, "count1").tolist() == [1, 1]
    assert run("restored:0", {fed: prefix.encode()}).tolist() == [2, 1]
    for feeds in ({}, {fed: b"relative"}):
        with pytest.raises(weir.Error, match="may write only at an absolute path that it is given"):
            run(saver.save_tensor_name, feeds)
    assert sorted(file.name for file in tmp_path.iterdir()) == [
        "model",
        "saved.data-00000-of-00001",
        "saved.index",
    ]
    note_exercised(graph.as_graph_def())


def test_a_graph_reads_no_checkpoint_of_its_own_choice_outside_its_folder(tmp_path):
    prefix = str(tmp_path / "secret")
    raw.SaveV2(prefix=prefix, tensor_names=["a"], shape_and_slices=[""], tensors=[1.0])
    with tf.Graph().as_default() as graph:
        path = tf.where(tf1.placeholder(tf.float32, [], "x") > 0, prefix, "")
        [value] = raw.RestoreV2(prefix=path, tensor_names=["a"], shape_and_slices=[""], dtypes=[tf.float32])
    (tmp_path / "model").mkdir()
    with pytest.raises(weir.Error, match="outside the model's folder"):
        weir.load(save(graph, tmp_path / "model"), outputs=[value.name]).stream().step({"x:0": 1})


def test_a_forbidden_gradient_is_an_error(tmp_path):
    with tf.Graph().as_default() as graph:
        raw.PreventGradient(input=tf1.placeholder(tf.float32, [], "x"), message="not here", name="y")
    with pytest.raises(weir.Error, match="forbids this gradient: not here"):
        weir.load(save(graph, tmp_path)).gradient("y:0", "x:0").stream().step({"x:0": 1, "d/y:0": 1})


def test_a_saved_model_keeps_its_custom_gradients_and_frozen_variables(tmp_path):
    @tf.custom_gradient
    def rounded(x):
        return tf.round(x), lambda gradient: gradient * -3

    module = tf.Module()
    module.scale, module.shift = (
        tf.Variable([2.0, 3.0], name="scale"),
        tf.Variable([1.0], False, name="shift"),
    )
    module.call = tf.function(
        lambda x: {"y": rounded(x * module.scale) + tf.nn.silu(x + module.shift)}, [tf.TensorSpec([2])]
    )
    x = tf.constant([0.3, -1.2])
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = module.call(x)["y"]
    feeds = {"x": x.numpy(), "d/y": np.ones(2, np.float32)}

    tf.saved_model.save(module, tmp_path / "with", module.call)
    model = weir.load(tmp_path / "with")
    assert model.trainable == ["scale"]
    assert_same(model.gradient("y", "x").stream().step(feeds)["d/x"], tape.gradient(y, x).numpy())

    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    tf.saved_model.save(module, tmp_path / "without", module.call, options)
    with pytest.raises(weir.Error, match="custom gradient .* which the file does not hold"):
        weir.load(tmp_path / "without").gradient("y", "x").stream().step(feeds)


def keras_layers():
    layers = tf.keras.layers
    return {
        "recurrent": [layers.Bidirectional(layers.LSTM(3, return_sequences=True)), layers.GRU(4)],
        "masked": [layers.Masking(), layers.SimpleRNN(3)],
        "convolutional": [
            layers.SeparableConv1D(4, 3, activation="gelu"),
            layers.BatchNormalization(),
            layers.Conv1DTranspose(3, 2, strides=2, activation="silu"),
            layers.UpSampling1D(),
            layers.LayerNormalization(),
            layers.GlobalMaxPool1D(),
        ],
    }


@pytest.mark.parametrize("name", ["recurrent", "masked", "convolutional"])
def test_a_saved_training_function(name, tmp_path):
    tf.keras.utils.set_random_seed(0)
    network = tf.keras.Sequential([tf.keras.Input((6, 2)), *keras_layers()[name], tf.keras.layers.Dense(1)])
    optimizer = tf.keras.optimizers.SGD(0.05, momentum=0.9)
    optimizer.build(network.trainable_variables)

    @tf.function(input_signature=[tf.TensorSpec([None, 6, 2])])
    def train(x):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.square(network(x, training=True) - x[:, 0, :1]))
        optimizer.apply(tape.gradient(loss, network.trainable_variables), network.trainable_variables)
        return {"loss": loss}

    module = tf.Module()
    module.state = [variable.value for variable in network.variables + optimizer.variables]
    tf.saved_model.save(module, tmp_path, train)
    stream, draw = weir.load(tmp_path).stream(), Draw(0, "float32")
    for size in (3, 3, 2, 3):
        x = draw.tensor([size, 6, 2], None, -1, 1)
        assert_same(stream.step({"x": x})["loss"], train(x)["loss"].numpy(), 10)
