"""Keras 3's own layers, each exported as a SavedModel and compared with what Keras computes."""

import numpy as np
import pytest
from tf_harness import Draw, assert_same, tf

import weir

keras = tf.keras
layers = keras.layers

VECTOR = [(6,)]
SEQUENCE = [(7, 4)]
IMAGE = [(8, 9, 4)]
PICTURE = [(8, 9, 3)]
VOLUME = [(4, 5, 6, 2)]
#: Whole numbers below five.
TOKENS = [("int32", 6)]

ACTIVATIONS = (
    "celu elu exponential gelu glu hard_shrink hard_sigmoid hard_silu hard_tanh leaky_relu log_sigmoid "
    "log_softmax mish relu relu6 selu sigmoid silu soft_shrink softmax softplus softsign sparse_plus "
    "sparsemax squareplus tanh tanh_shrink"
)
MERGES = "Add Average Concatenate Maximum Minimum Multiply Subtract"

#: The layer's class, its arguments, and the shapes of its inputs less the batch.
CASES = [
    *(("Activation", dict(activation=name), SEQUENCE) for name in ACTIVATIONS.split()),
    *((name, {}, SEQUENCE * 2) for name in MERGES.split()),
    *(
        case
        for rank, shapes in enumerate([SEQUENCE, IMAGE, VOLUME], 1)
        for case in [
            (f"Conv{rank}D", dict(filters=4, kernel_size=3, strides=2, padding="same"), shapes),
            (f"Conv{rank}D", dict(filters=4, kernel_size=2, dilation_rate=2), shapes),
            (f"Conv{rank}DTranspose", dict(filters=3, kernel_size=3, strides=2, padding="same"), shapes),
            (f"MaxPooling{rank}D", dict(pool_size=2), shapes),
            (f"AveragePooling{rank}D", dict(pool_size=3, strides=2, padding="same"), shapes),
            (f"GlobalMaxPooling{rank}D", {}, shapes),
            (f"GlobalAveragePooling{rank}D", dict(keepdims=True), shapes),
            (f"Cropping{rank}D", dict(cropping=1), shapes),
            (f"UpSampling{rank}D", {}, shapes),
            (f"ZeroPadding{rank}D", dict(padding=2), shapes),
        ]
    ),
    ("Conv1D", dict(filters=4, kernel_size=3, dilation_rate=2, padding="causal"), SEQUENCE),
    ("Conv2D", dict(filters=4, kernel_size=3, groups=2), IMAGE),
    ("DepthwiseConv1D", dict(kernel_size=3, depth_multiplier=2), SEQUENCE),
    ("DepthwiseConv2D", dict(kernel_size=3, dilation_rate=2, padding="same"), IMAGE),
    ("SeparableConv1D", dict(filters=3, kernel_size=3), SEQUENCE),
    ("SeparableConv2D", dict(filters=3, kernel_size=3, strides=2), IMAGE),
    ("ConvLSTM1D", dict(filters=2, kernel_size=3), IMAGE),
    ("ConvLSTM2D", dict(filters=2, kernel_size=2, return_sequences=True), VOLUME),
    ("UpSampling2D", dict(interpolation="bilinear"), IMAGE),
    ("Dense", dict(units=5), SEQUENCE),
    ("EinsumDense", dict(equation="abc,cde->abde", output_shape=(7, 2, 3), bias_axes="de"), SEQUENCE),
    ("Embedding", dict(input_dim=5, output_dim=3), TOKENS),
    ("Dot", dict(axes=2, normalize=True), SEQUENCE * 2),
    ("Flatten", {}, IMAGE),
    ("Permute", dict(dims=(3, 1, 2)), IMAGE),
    ("RepeatVector", dict(n=3), VECTOR),
    ("Reshape", dict(target_shape=(-1, 2)), SEQUENCE),
    ("Masking", {}, SEQUENCE),
    ("PReLU", dict(alpha_initializer="uniform"), SEQUENCE),
    ("ReLU", dict(max_value=0.7, negative_slope=0.1, threshold=0.2), SEQUENCE),
    ("Softmax", dict(axis=[1, 2]), SEQUENCE),
    ("BatchNormalization", {}, IMAGE),
    ("GroupNormalization", dict(groups=2), IMAGE),
    ("LayerNormalization", dict(axis=[1, 2]), IMAGE),
    ("RMSNormalization", {}, SEQUENCE),
    ("UnitNormalization", {}, SEQUENCE),
    ("Normalization", dict(mean=0.5, variance=2.0), VECTOR),
    ("Attention", dict(use_scale=True), SEQUENCE * 2),
    ("AdditiveAttention", {}, SEQUENCE * 2),
    ("MultiHeadAttention", dict(num_heads=2, key_dim=3), SEQUENCE * 2),
    ("GroupQueryAttention", dict(head_dim=2, num_query_heads=4, num_key_value_heads=2), SEQUENCE * 2),
    ("CategoryEncoding", dict(num_tokens=5, output_mode="count"), TOKENS),
    ("CategoryEncoding", dict(num_tokens=5, output_mode="multi_hot"), TOKENS),
    ("CategoryEncoding", dict(num_tokens=5, output_mode="one_hot"), TOKENS),
    ("Discretization", dict(bin_boundaries=[-0.5, 0.0, 0.5]), VECTOR),
    ("Hashing", dict(num_bins=3), TOKENS),
    ("IntegerLookup", dict(vocabulary=[1, 3]), TOKENS),
    ("Rescaling", dict(scale=0.5, offset=1), PICTURE),
    ("CenterCrop", dict(height=4, width=5), PICTURE),
    ("Resizing", dict(height=5, width=12), PICTURE),
    ("AutoContrast", dict(value_range=(-1, 1)), PICTURE),
    ("MelSpectrogram", dict(fft_length=64, sequence_stride=32, num_mel_bins=8, sampling_rate=8000), [(256,)]),
    ("STFTSpectrogram", dict(mode="magnitude", frame_length=32, frame_step=16, window=None), [(128, 1)]),
]


@pytest.mark.parametrize(("name", "arguments", "shapes"), CASES, ids=[case[0] for case in CASES])
def test_layer(name, arguments, shapes, tmp_path):
    keras.utils.set_random_seed(0)
    inputs = [
        keras.Input(shape[1:], dtype="int32", name=f"x{index}")
        if shape[0] == "int32"
        else keras.Input(shape, name=f"x{index}")
        for index, shape in enumerate(shapes)
    ]
    layer = getattr(layers, name)(**arguments)
    as_list = len(inputs) > 1 and name not in ("MultiHeadAttention", "GroupQueryAttention")
    model = keras.Model(
        inputs if len(inputs) > 1 else inputs[0], layer(inputs) if as_list else layer(*inputs)
    )
    model.export(tmp_path, verbose=False)

    stream = weir.load(tmp_path, signature="serving_default").stream()
    draw = Draw(0, "float32")
    for batch in (1, 3):
        feeds = {
            port.name: draw.tensor(
                [batch, *port.shape[1:]], port.dtype, *(0, 4) if port.dtype == "int32" else (-1, 1)
            )
            for port in inputs
        }
        values = list(feeds.values())
        [actual] = stream.step(feeds).values()
        assert_same(actual, np.asarray(model(values if len(values) > 1 else values[0])), slack=4)
