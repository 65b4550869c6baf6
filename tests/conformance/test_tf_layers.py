"""Convolutions, pools, normalisation, recurrent blocks and optimisers."""

import numpy as np
import pytest
from tf_harness import Draw, Row, Variable, check_row, compare_graph, each, op_def_registry, rows, tf, tf1


def sliding(draw, rank, *, dilates=True, explicit=True, same_strides=False):
    """An image's spatial sizes, a kernel that fits, the sizes that result, and the op's attributes."""
    kernel, strides = draw.integers(rank, 1, 3), draw.integers(rank, 1, 3)
    if rank == 3:
        # With wider gaps, TensorFlow's own kernels pad by a negative amount, against its documentation.
        strides = [min(stride, size + 1) for stride, size in zip(strides, kernel)]
    if same_strides:
        strides = strides[:1] * rank
    dilations = draw.integers(rank, 1, 2) if dilates and draw.chance(0.4) else [1] * rank
    extents = (np.array(kernel) - 1) * dilations + 1
    sizes = extents + draw.integers(rank, 0, 5)
    padding = draw.choice(["SAME", "VALID"] + ["EXPLICIT"] * explicit)
    attributes = dict(strides=[1, *strides, 1], padding=padding)
    padded = sizes + (extents - 1) * (padding == "SAME")
    if padding == "EXPLICIT":
        pairs = [draw.integers(2, 0, size - 1) for size in kernel]
        attributes["explicit_paddings"] = [0, 0, *sum(pairs, []), 0, 0]
        padded += np.sum(pairs, 1)
    if dilates:
        attributes["dilations"] = [1, *dilations, 1]
    return sizes.tolist(), kernel, ((padded - extents) // strides + 1).tolist(), attributes


def convolution(rank, wanted="output", *, depthwise=False, groups=False, dilates=True):
    def arguments(draw):
        sizes, kernel, places, attributes = sliding(
            draw, rank, dilates=dilates, explicit=rank == 2, same_strides=depthwise
        )
        batch, inputs, outputs = draw.choice([1, 1, 2, 3, 0]), draw.integer(1, 5), draw.choice([1, 2, 3, 17])
        if depthwise and wanted == "filter":
            batch = max(batch, 1)  # For an empty batch TensorFlow leaves the result unset.
        count = draw.integer(1, 3) if groups else 1
        shapes = dict(
            input=[batch, *sizes, inputs * count],
            filter=[*kernel, inputs, outputs * count],
            out_backprop=[batch, *places, outputs * (inputs if depthwise else count)],
        )
        missing = shapes.pop("out_backprop" if wanted == "output" else wanted)
        given = {name: draw.tensor(shape, None, -1, 1) for name, shape in shapes.items()}
        return attributes | given | ({} if wanted == "output" else {f"{wanted}_sizes": missing})

    return arguments


def any_batch_convolution(draw):
    rank, batch = draw.integer(2, 3), draw.integers(draw.integer(1, 2), 1, 3)
    given = convolution(rank, dilates=rank == 2)(draw)
    image = given["input"].shape[1:]
    return dict(given, input=draw.tensor([*batch, *image], None, -1, 1), batch_dims=len(batch))


def pool(rank, operands, explicit=False):
    """`operands` takes an image, and one shaped like the pooled image."""

    def arguments(draw):
        sizes, kernel, places, attributes = sliding(draw, rank, dilates=False, explicit=explicit)
        batch, channels = draw.integer(1, 2), draw.choice([1, 3, 19])
        images = [draw.tensor([batch, *shape, channels]) for shape in (sizes, places)]
        return dict(attributes, ksize=[1, *kernel, 1], **operands(draw, *images))

    return arguments


def depth_pool(draw):
    window = [1, 1, 1, draw.integer(2, 3)]
    return dict(input=draw.tensor([2, 3, 2, 6]), ksize=window, strides=window, padding="VALID")


def max_pool_gradient(rank):
    def arguments(draw):
        given = pool(rank, lambda draw, x, y: dict(orig_input=x, grad=y))(draw)
        window = {name: given[name] for name in ("ksize", "strides", "padding")}
        return dict(given, orig_output=tf.nn.max_pool(given["orig_input"], **window).numpy())

    return arguments


def patches(name, rank):
    def arguments(draw):
        sizes, kernel, _, attributes = sliding(draw, rank, dilates=rank == 2, explicit=False)
        if rank == 2:
            attributes["rates"] = attributes.pop("dilations")
        return attributes | {name: draw.tensor([2, *sizes, 3]), "ksizes": [1, *kernel, 1]}

    return arguments


def dilation(draw):
    sizes, kernel, _, attributes = sliding(draw, 2, explicit=False)
    attributes["rates"] = attributes.pop("dilations")
    return dict(attributes, input=draw.tensor([2, *sizes, 3]), filter=draw.tensor([*kernel, 3]))


def blocks(to_batch, square):
    def arguments(draw):
        block = [draw.integer(2, 3)] * 2 if square else draw.integers(draw.integer(1, 3), 1, 3)
        places = np.array(draw.integers(len(block), 2, 4))
        margins = draw.indices([len(block), 2], 2)
        batch, inner = draw.integer(1, 2), [2] if square else draw.shape(0, 2)
        given = dict(block_size=block[0]) if square else dict(block_shape=draw.index(block))
        if to_batch:
            x = draw.tensor([batch, *(places * block - margins.sum(1)), *inner])
            return dict(given, input=x, paddings=draw.index(margins))
        return dict(
            given, input=draw.tensor([batch * np.prod(block), *places, *inner]), crops=draw.index(margins)
        )

    return arguments


def depth(to_depth):
    def arguments(draw):
        block = draw.integer(2, 3)
        scale = [1, block, block, 1] if to_depth else [1, 1, 1, block * block]
        return dict(input=draw.tensor(np.multiply(draw.integers(4, 1, 3), scale)), block_size=block)

    return arguments


def bias_add(draw):
    x, data_format = draw.tensor(draw.shape(2, 5)), draw.choice(["NHWC", "NCHW"])
    return dict(
        value=x, bias=draw.tensor([x.shape[1 if data_format == "NCHW" else -1]]), data_format=data_format
    )


def bias_gradient(draw):
    return dict(
        out_backprop=draw.tensor(draw.shape(2, 3), None, -1, 1), data_format=draw.choice(["NHWC", "NCHW"])
    )


def batch_norm_operands(draw, images, vectors):
    data_format = draw.choice(["NHWC", "NCHW"])
    shape = draw.integers(4, 2, 4)
    channels = shape[1 if data_format == "NCHW" else -1]
    return (
        {name: draw.tensor(shape) for name in images}
        | {name: draw.tensor([channels], "float32", 0.5, 2) for name in vectors}
        | dict(epsilon=draw.choice([1e-3, 0.1]), data_format=data_format, is_training=draw.chance())
    )


def batch_norm(draw):
    given = batch_norm_operands(draw, ["x"], ["scale", "offset", "mean", "variance"])
    return dict(given, exponential_avg_factor=draw.choice([1.0, 0.25]))


def statistics_that_are_set(outputs):
    return outputs[: 5 if outputs[0].op.get_attr("is_training") else 3]


def batch_norm_gradient(reserves):
    def arguments(draw):
        vectors = ["scale", *(f"reserve_space_{number + 1}" for number in range(reserves))]
        given = batch_norm_operands(draw, ["y_backprop", "x"], vectors)
        return dict(
            given,
            data_format="NHWC",
            **{name: np.resize(given[name], given["x"].shape[-1]) for name in vectors},
        )

    return arguments


def global_batch_norm(draw):
    vectors = {name: draw.tensor([3], None, 0.5, 2) for name in ("m", "v", "beta", "gamma")}
    x = draw.tensor([*draw.shape(3, 3), 3])
    return dict(vectors, t=x, variance_epsilon=0.01, scale_after_normalization=draw.chance())


def local_response(draw):
    x = draw.tensor(draw.shape(4, 4, empty=False))
    return dict(
        input=x, depth_radius=draw.integer(0, 4), bias=1.5, alpha=0.3, beta=draw.choice([0.5, 0.75, 1.0])
    )


def lstm(sequence, forget_bias=True):
    def arguments(draw):
        time, batch, inputs, hidden = draw.integers(4, 1, 6)
        shapes = dict(x=[time] * sequence + [batch, inputs], w=[inputs + hidden, 4 * hidden], b=[4 * hidden])
        shapes |= dict.fromkeys(["cs_prev", "h_prev"], [batch, hidden])
        shapes |= dict.fromkeys(["wci", "wcf", "wco"], [hidden])
        given = {name: draw.tensor(shape, None, -1, 1) for name, shape in shapes.items()}
        given |= dict(cell_clip=draw.choice([-1.0, 0.0, 0.6]), use_peephole=draw.chance())
        if forget_bias:
            given["forget_bias"] = draw.choice([0.0, 1.0])
        if sequence:
            given["seq_len_max"] = draw.choice([time, draw.integer(0, time)])
        return given

    return arguments


def steps_that_ran(outputs):
    """TensorFlow leaves the gates of later steps unset."""
    steps = outputs[0].op.inputs[0]
    return [outputs[1], outputs[6], *(output[:steps] for output in outputs)]


def gru(draw):
    batch, inputs, hidden = draw.integers(3, 1, 6)
    shapes = dict(x=[batch, inputs], h_prev=[batch, hidden], b_ru=[2 * hidden], b_c=[hidden])
    shapes |= dict(w_ru=[inputs + hidden, 2 * hidden], w_c=[inputs + hidden, hidden])
    return {name: draw.tensor(shape, None, -1, 1) for name, shape in shapes.items()}


def optimizer(op):
    """Slots and gradients have the variable's shape, and all other inputs are scalars."""
    definition = op_def_registry.get(op)

    def arguments(draw):
        shape = draw.shape()
        given = {flag.name: draw.chance() for flag in definition.attr if flag.type == "bool"}
        for argument in definition.input_arg:
            if argument.is_ref or not argument.type_attr:
                low = 2 if argument.name == "ms" else 0.5
                given[argument.name] = Variable(draw.tensor(shape, None, low, low + 0.5))
            elif argument.name in ("grad", "delta"):
                given[argument.name] = draw.tensor(shape, None, -1, 1)
            else:
                given[argument.name] = draw.tensor([], None, 0.1, 0.9)
        return given

    return Row(op, arguments, slack=2)


IMAGES = {"input", "value", "out_backprop", "orig_input", "orig_output", "grad"}
PER_AXIS = {"strides", "dilations", "ksize", "input_sizes", "orig_input_shape", "explicit_paddings"}


def with_gaps(weights, dilations):
    """The filter that gives, with no dilation, what `weights` gives with it."""
    steps = [*dilations[1:-1], 1, 1]
    shape = (tf.shape(weights) - 1) * steps + 1
    return tf.raw_ops.TensorStridedSliceUpdate(
        input=tf.zeros(shape, weights.dtype), begin=shape * 0, end=shape, strides=steps, value=weights
    )


def in_both_formats(op, arguments, rank=2, *, gives_image=True, **options):
    """TensorFlow's CPU kernels lack channels first and most dilations, so the second row goes round both."""
    to_first, to_last = [0, rank + 1, *range(1, rank + 1)], [0, *range(2, rank + 2), 1]
    reorder = lambda values, order: np.reshape(values, [rank + 2, -1])[order].ravel().tolist()

    def channels_first(draw):
        given = arguments(draw)
        given |= {name: given[name].transpose(to_first).copy() for name in IMAGES & set(given)}
        given |= {name: reorder(given[name], to_first) for name in PER_AXIS & set(given)}
        return dict(given, data_format="NCHW" if rank == 2 else "NCDHW")

    def reference(data_format, **given):
        given |= {name: tf.transpose(given[name], to_last) for name in IMAGES & set(given)}
        for name in PER_AXIS & set(given):
            given[name] = (tf.gather if tf.is_tensor(given[name]) else reorder)(given[name], to_last)
        if "filter" in given and "dilations" in given:
            given["filter"] = with_gaps(given["filter"], given.pop("dilations"))
        result = getattr(tf.raw_ops, op)(**given)
        return tf.transpose(result, to_first) if gives_image else result

    return [
        Row(op, arguments, **options),
        Row(op, channels_first, reference=reference, label="channels_first", **options),
    ]


def image(name):
    return lambda draw, x, pooled: {name: x}


def with_positions(draw, x, pooled):
    return dict(input=x, include_batch_in_index=draw.chance())


def average_gradient(draw, x, pooled):
    return dict(orig_input_shape=list(x.shape), grad=pooled)


OPTIMIZERS = [
    "GradientDescent",
    "Momentum",
    "Adagrad",
    "Adadelta",
    "RMSProp",
    "CenteredRMSProp",
    "Adam",
    "AdaMax",
]
FILTER_GRADIENT = dict(gives_image=False, slack=8)

ROWS = [
    Row("Conv", any_batch_convolution, slack=4),
    *in_both_formats("Conv2D", convolution(2, groups=True), slack=4),
    *in_both_formats("Conv3D", convolution(3), 3, slack=4),
    *in_both_formats("DepthwiseConv2dNative", convolution(2, depthwise=True, dilates=False), slack=4),
    *in_both_formats("Conv2DBackpropInput", convolution(2, "input"), slack=4),
    *in_both_formats("Conv3DBackpropInputV2", convolution(3, "input"), 3, slack=4),
    *in_both_formats(
        "DepthwiseConv2dNativeBackpropInput", convolution(2, "input", depthwise=True, dilates=False), slack=4
    ),
    *in_both_formats("Conv2DBackpropFilter", convolution(2, "filter"), **FILTER_GRADIENT),
    *in_both_formats("Conv3DBackpropFilterV2", convolution(3, "filter"), 3, **FILTER_GRADIENT),
    *in_both_formats(
        "DepthwiseConv2dNativeBackpropFilter",
        convolution(2, "filter", depthwise=True, dilates=False),
        **FILTER_GRADIENT,
    ),
    Row("ExtractImagePatches", patches("images", 2)),
    Row("ExtractVolumePatches", patches("input", 3)),
    Row("Dilation2D", dilation),
    *in_both_formats("MaxPool", pool(2, image("input"), explicit=True)),
    Row("MaxPool", depth_pool, label="depth"),
    *in_both_formats("MaxPoolV2", pool(2, image("input"))),
    *in_both_formats("MaxPool3D", pool(3, image("input")), 3),
    Row("MaxPoolWithArgmax", pool(2, with_positions)),
    *in_both_formats("AvgPool", pool(2, image("value"))),
    *in_both_formats("AvgPool3D", pool(3, image("input")), 3),
    *in_both_formats("MaxPoolGrad", max_pool_gradient(2), types=["float32"]),
    *in_both_formats("MaxPool3DGrad", max_pool_gradient(3), 3, types=["float32"]),
    *in_both_formats("AvgPoolGrad", pool(2, average_gradient)),
    *in_both_formats("AvgPool3DGrad", pool(3, average_gradient), 3),
    Row("SpaceToBatch", blocks(to_batch=True, square=True)),
    Row("BatchToSpace", blocks(to_batch=False, square=True)),
    Row("SpaceToBatchND", blocks(to_batch=True, square=False)),
    Row("BatchToSpaceND", blocks(to_batch=False, square=False)),
    *in_both_formats("SpaceToDepth", depth(to_depth=True)),
    *in_both_formats("DepthToSpace", depth(to_depth=False)),
    Row("BiasAdd", bias_add),
    Row("BiasAddV1", lambda draw: dict(value=draw.tensor([*draw.shape(1, 3), 3]), bias=draw.tensor([3]))),
    Row("BiasAddGrad", bias_gradient, slack=4),
    *rows("FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3", batch_norm, observe=statistics_that_are_set),
    *rows(
        "FusedBatchNormGrad FusedBatchNormGradV2",
        batch_norm_gradient(2),
        observe=lambda outputs: outputs[:3],
        slack=4,
    ),
    Row("FusedBatchNormGradV3", batch_norm_gradient(3), observe=lambda outputs: outputs[:3], slack=4),
    Row("BatchNormWithGlobalNormalization", global_batch_norm, version=8),
    Row("LRN", local_response, slack=4),
    Row("LSTMBlockCell", lstm(sequence=False)),
    Row("BlockLSTM", lstm(sequence=True), observe=steps_that_ran),
    Row("BlockLSTMV2", lstm(sequence=True, forget_bias=False), observe=steps_that_ran),
    Row("GRUBlockCell", gru),
    *(optimizer(f"{kind}Apply{name}") for kind in ("", "Resource") for name in OPTIMIZERS),
    *(optimizer(f"ResourceApply{name}") for name in ("KerasMomentum", "AdagradV2", "AdamWithAmsgrad")),
]


@each(ROWS)
def test_op(row):
    check_row(row)


@pytest.mark.parametrize("use_resource", [False, True])
@pytest.mark.parametrize("make_optimizer", [tf1.train.AdamOptimizer, tf1.train.RMSPropOptimizer])
def test_a_training_graph_learns_as_in_tensorflow(make_optimizer, use_resource):
    draw = Draw(0, "float32")
    with tf.Graph().as_default() as graph:
        weights = lambda *shape: tf1.Variable(draw.tensor(shape, None, -0.5, 0.5), use_resource=use_resource)
        images = tf1.placeholder(tf.float32, [None, 8, 8, 2])
        x = tf.nn.relu(tf.nn.bias_add(tf.nn.conv2d(images, weights(3, 3, 2, 4), 1, "SAME"), weights(4)))
        x = tf.nn.max_pool2d(x, 2, 2, "VALID")
        x = tf.nn.avg_pool2d(tf.tanh(tf.nn.conv2d(x, weights(2, 2, 4, 3), 1, "VALID")), 2, 1, "SAME")
        logits = tf.reshape(x[:, 1:], [-1, 18]) @ weights(18, 5)
        loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits([0, 3, 4], logits))
        with tf.control_dependencies([loss]):
            update = make_optimizer(0.01).minimize(loss)
        with tf.control_dependencies([update]):
            fetch = tf.identity(loss)
        init = tf1.global_variables_initializer()
    compare_graph(graph, {images: draw.tensor([3, 8, 8, 2])}, [fetch], init=[init], steps=5, slack=4)
