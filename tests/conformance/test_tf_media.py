"""Audio, images, boxes and quantisation."""

import io
import wave

import numpy as np
import pytest
import tensorflow as tf
from tf_harness import Row, check_row, compare_graph, each, rows

FLOAT = ["float32"]


def decode_wav(draw):
    file = io.BytesIO()
    with wave.open(file, "wb") as writer:
        channels = draw.integer(1, 3)
        writer.setparams((channels, 2, draw.choice([8000, 44100]), 0, "NONE", ""))
        writer.writeframes(draw.tensor([draw.integer(1, 30), channels], "int16", -32768, 32767).tobytes())
    sizes = dict(desired_channels=draw.choice([-1, 1, 4]), desired_samples=draw.choice([-1, 5, 40]))
    return dict(contents=np.array(file.getvalue(), object), **sizes)


def encode_wav(draw):
    return dict(
        audio=draw.tensor([draw.integer(1, 20), draw.integer(1, 3)], None, -1.2, 1.2), sample_rate=16000
    )


def spectrogram(draw):
    audio = draw.tensor([draw.integer(1, 200), draw.integer(1, 2)], None, -1, 1)
    windows = dict(window_size=draw.integer(2, 70), stride=draw.integer(1, 40))
    return dict(input=audio, **windows, magnitude_squared=draw.chance())


def mfcc(draw):
    return dict(
        spectrogram=draw.tensor([draw.integer(1, 2), draw.integer(0, 4), draw.choice([65, 257])], None, 0, 9),
        sample_rate=draw.choice([8000, 22050]),
        upper_frequency_limit=draw.choice([4000.0, 3100.0]),
        lower_frequency_limit=draw.choice([0.0, 20.0, 300.0]),
        filterbank_channel_count=draw.choice([13, 40]),
        dct_coefficient_count=draw.integer(1, 13),
    )


def images(draw, channels=None, low=-4, high=4):
    shape = [draw.choice([0, 1, 1, 2, 2, 3]), *draw.integers(2, 1, 14), channels or draw.choice([1, 3, 20])]
    return draw.tensor(shape, None, low, high)


def size(draw):
    return draw.index(draw.integers(2, 1, 20), "int32")


def resize(draw):
    alignment = draw.choice([{}, {"align_corners": True}, {"half_pixel_centers": True}])
    return dict(images=images(draw), size=size(draw), **alignment)


def scale_and_translate(draw):
    kernels = [
        "lanczos1",
        "lanczos3",
        "lanczos5",
        "gaussian",
        "box",
        "triangle",
        "keyscubic",
        "mitchellcubic",
    ]
    return dict(
        images=images(draw),
        size=size(draw),
        scale=draw.tensor([2], "float32", 0.3, 3),
        translation=draw.tensor([2], "float32") * draw.chance(),
        kernel_type=draw.choice(kernels),
        antialias=draw.chance(),
    )


def crop_and_resize(draw):
    image, count = images(draw), draw.integer(0, 4)
    return dict(
        image=image,
        boxes=draw.tensor([count, 4], "float32", -0.2, 1.2),
        box_ind=draw.indices([count], len(image), "int32"),
        crop_size=size(draw),
        method=draw.choice(["bilinear", "nearest"]),
        extrapolation_value=1.5,
    )


def projective_transform(draw):
    pictures = images(draw, low=0)
    spread = np.array([1, 0.5, 20, 0.5, 1, 20, 0.005, 0.005], np.float32)
    return dict(
        images=pictures,
        transforms=draw.tensor([draw.choice([1, len(pictures)]), 8], "float32", -1, 1) * spread,
        output_shape=size(draw),
        # Blending is in float32, whose rounding would show in doubles and in truncated integers.
        interpolation=draw.choice(["NEAREST", "BILINEAR"])
        if draw.dtype.endswith(("float32", "float16"))
        else "NEAREST",
        fill_mode=draw.choice(["CONSTANT", "NEAREST", "REFLECT", "WRAP"]),
    )


def suppression(*extras):
    def arguments(draw):
        count = draw.integer(0, 30)
        optional = dict(
            iou_threshold=draw.tensor([], None, 0, 0.7),
            score_threshold=draw.tensor([], None, -0.5, 0.5),
            soft_nms_sigma=draw.tensor([], None, 0.1, 1) * draw.chance(0.7),
            pad_to_max_output_size=draw.chance(),
        )
        boxes = dict(boxes=draw.tensor([count, 4]), scores=draw.tensor([count], None, 0, 1).round(1))
        return dict(**boxes, max_output_size=draw.integer(0, 20), **{name: optional[name] for name in extras})

    return arguments


def suppression_by_overlaps(draw):
    count = draw.integer(0, 12)
    given = dict(overlaps=draw.tensor([count, count], None, 0, 1), scores=draw.tensor([count]))
    return dict(**given, max_output_size=8, overlap_threshold=0.6, score_threshold=-2.0)


def combined_suppression(draw):
    batch, count, classes = draw.integer(1, 2), draw.integer(1, 12), draw.integer(1, 3)
    return dict(
        boxes=draw.tensor([batch, count, draw.choice([1, classes]), 4], None, -0.2, 1.2),
        scores=draw.tensor([batch, count, classes], None, 0, 1),
        max_output_size_per_class=draw.integer(1, 5),
        max_total_size=draw.integer(1, 12),
        iou_threshold=0.3,
        score_threshold=0.2,
        pad_per_class=draw.chance(),
        clip_boxes=draw.chance(),
    )


def draw_boxes(draw):
    pictures = images(draw, draw.choice([1, 3, 4]))
    return dict(
        images=pictures, boxes=draw.tensor([len(pictures), draw.integer(0, 24), 4], "float32", -0.3, 1.3)
    )


def colours(draw):
    """Greys and ties between channels are the awkward cases."""
    pictures = images(draw, 3, 0, 1)
    return pictures.round(1) if draw.dtype == "float32" and draw.chance() else pictures


def adjusted(name, low, high):
    return lambda draw: {"images": colours(draw), name: draw.tensor([], "float32", low, high)}


def levels(draw):
    return dict(num_bits=draw.integer(2, 10), narrow_range=draw.chance())


def fake_quant_by_attributes(draw):
    low = draw.rng.uniform(-3, 1)
    return dict(inputs=draw.tensor(draw.shape()), min=low, max=low + draw.rng.uniform(0.5, 5), **levels(draw))


def fake_quant(per_channel):
    def arguments(draw):
        x = draw.tensor(draw.shape(1))
        shape, is_open = x.shape[-1:] if per_channel else [], draw.chance(0.9)
        bounds = dict(
            min=draw.tensor(shape, None, -3, 0.5) * is_open, max=draw.tensor(shape, None, 1, 3) * is_open
        )
        return dict(inputs=x, **bounds, **levels(draw))

    return arguments


def quantize_and_back(draw):
    x = draw.tensor(draw.shape(1, empty=False))
    axis = draw.integer(-1, x.ndim - 1)
    shape = [] if axis < 0 else [x.shape[axis]]
    bounds = dict(input_min=draw.tensor(shape, None, -3, 0), input_max=draw.tensor(shape, None, 1, 3))
    options = dict(signed_input=draw.chance(), range_given=draw.chance(), axis=axis)
    if not options["signed_input"] and not options["range_given"]:
        x = np.abs(x)  # With nothing above zero there is no range, and TensorFlow overflows.
    return dict(input=x, **bounds, **options, **levels(draw))


def quantize_and_round(draw):
    return dict(quantize_and_back(draw), round_mode=draw.choice(["HALF_TO_EVEN", "HALF_UP"]))


THRESHOLDS = ("iou_threshold", "score_threshold")

ROWS = [
    Row("DecodeWav", decode_wav, FLOAT),
    Row("EncodeWav", encode_wav, FLOAT),
    Row("AudioSpectrogram", spectrogram, FLOAT),
    Row("Mfcc", mfcc, FLOAT, slack=4),
    *rows("ResizeNearestNeighbor ResizeBilinear ResizeBicubic", resize),
    Row("ResizeArea", lambda draw: dict(images=images(draw), size=size(draw), align_corners=draw.chance())),
    Row("ScaleAndTranslate", scale_and_translate, slack=4),
    Row("CropAndResize", crop_and_resize),
    Row("ImageProjectiveTransformV2", projective_transform, type_attribute="dtype", slack=4),
    Row(
        "ImageProjectiveTransformV3",
        lambda draw: dict(projective_transform(draw), fill_value=2.0),
        type_attribute="dtype",
        slack=4,
    ),
    Row("NonMaxSuppression", suppression(), FLOAT),
    Row("NonMaxSuppressionV2", suppression("iou_threshold"), FLOAT),
    Row("NonMaxSuppressionV3", suppression(*THRESHOLDS), FLOAT),
    Row("NonMaxSuppressionV4", suppression(*THRESHOLDS, "pad_to_max_output_size"), FLOAT),
    Row("NonMaxSuppressionV5", suppression(*THRESHOLDS, "soft_nms_sigma", "pad_to_max_output_size"), FLOAT),
    Row("NonMaxSuppressionWithOverlaps", suppression_by_overlaps, FLOAT),
    Row("CombinedNonMaxSuppression", combined_suppression, FLOAT),
    Row("DrawBoundingBoxes", draw_boxes),
    Row("DrawBoundingBoxesV2", lambda draw: dict(draw_boxes(draw), colors=draw.tensor([3, 4], "float32"))),
    *rows("RGBToHSV HSVToRGB", lambda draw: dict(images=colours(draw))),
    Row("AdjustContrastv2", adjusted("contrast_factor", -2, 2)),
    Row("AdjustHue", adjusted("delta", -1, 1)),
    Row("AdjustSaturation", adjusted("scale", 0, 3)),
    Row("FakeQuantWithMinMaxArgs", fake_quant_by_attributes, FLOAT),
    Row("FakeQuantWithMinMaxVars", fake_quant(per_channel=False), FLOAT),
    Row("FakeQuantWithMinMaxVarsPerChannel", fake_quant(per_channel=True), FLOAT),
    *rows("QuantizeAndDequantizeV2 QuantizeAndDequantizeV4", quantize_and_round),
    Row("QuantizeAndDequantizeV3", quantize_and_back),
]


@each(ROWS)
def test_op(row):
    check_row(row)


@pytest.mark.parametrize("dtype", [tf.quint8, tf.qint8, tf.quint16, tf.qint16], ids=lambda dtype: dtype.name)
@pytest.mark.parametrize(
    "options",
    [
        dict(mode="MIN_COMBINED"),
        dict(mode="MIN_COMBINED", axis=1),
        dict(mode="MIN_FIRST"),
        dict(mode="SCALED"),
        dict(mode="SCALED", narrow_range=True, axis=1),
    ],
)
def test_quantized_round_trip(dtype, options):
    bounds = ([-3.0, 0.5, -1.0], [2.0, 3.0, 4.0]) if "axis" in options else (-2.5, 3.0)
    with tf.Graph().as_default() as graph:
        x = tf.compat.v1.placeholder(tf.float32, [7, 3])
        whole, low, high = tf.raw_ops.QuantizeV2(
            input=x, min_range=bounds[0], max_range=bounds[1], T=dtype, **options
        )
        restored = tf.raw_ops.Dequantize(input=whole, min_range=low, max_range=high, **options)
    compare_graph(
        graph, {x: np.random.default_rng(0).uniform(-4, 4, [7, 3]).astype(np.float32)}, [restored, low, high]
    )
