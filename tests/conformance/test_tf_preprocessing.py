"""SavedModels that prepare their own inputs: Keras 3 layers, vocabulary files and feature columns."""

import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras
from keras import layers
from tf_harness import assert_same

import weir

RNG = np.random.default_rng(0)
SENTENCES = np.array(
    [[b"The weir holds the water!"], [b""], ["Water, \u00e9t\u00e9 & more WATER".encode()]], object
)
WORDS = np.array([[b"red", b"pink"], [b"", b"blue"], [b"green", b"red"]], object)
NUMBERS = np.array([[3, 0], [1, 4], [2, 2]])
PICTURES = RNG.uniform(0, 255, [3, 12, 16, 3]).astype(np.float32)
SOUND = RNG.uniform(-1, 1, [3, 700]).astype(np.float32)
COLOURS = ["red", "green", "blue"]


def assert_same_signature(folder, batches, slack=1):
    """Feeds each batch, a dictionary, to both engines in turn."""
    loaded = tf.saved_model.load(str(folder))
    stream = weir.load(folder).stream()
    for batch in batches:
        actual = stream.step(batch)
        tensors = {name: tf.constant(value) for name, value in batch.items()}
        for name, expected in loaded.signatures["serving_default"](**tensors).items():
            assert_same(actual[name], expected.numpy(), slack, name)


def adapted(layer, data):
    layer.adapt(data)
    return layer


def vectorization(**options):
    return lambda: adapted(layers.TextVectorization(**options), SENTENCES), SENTENCES


def resizing(interpolation, **options):
    return lambda: layers.Resizing(7, 21, interpolation, **options), PICTURES


def crossing():
    cross = layers.HashedCrossing(50)
    return lambda words: cross((words[:, :1], words[:, 1:]))


LAYERS = {
    "text": vectorization(),
    "text_padded": vectorization(output_sequence_length=4),
    "text_characters": vectorization(split="character"),
    "text_bigram_counts": vectorization(ngrams=2, output_mode="count"),
    "text_tf_idf": vectorization(output_mode="tf_idf"),
    "string_lookup": (
        lambda: layers.StringLookup(vocabulary=COLOURS, num_oov_indices=3, mask_token=""),
        WORDS,
    ),
    "string_multi_hot": (lambda: layers.StringLookup(vocabulary=COLOURS, output_mode="multi_hot"), WORDS),
    "string_inverse": (lambda: layers.StringLookup(vocabulary=COLOURS, invert=True), NUMBERS),
    "integer_one_hot": (lambda: layers.IntegerLookup(vocabulary=[4, 2], output_mode="one_hot"), NUMBERS),
    "hashing": (lambda: layers.Hashing(97), NUMBERS),
    "hashing_salted": (lambda: layers.Hashing(97, salt=[1, 2], mask_value=""), WORDS),
    "hashed_crossing": (crossing, WORDS),
    "category_counts": (lambda: layers.CategoryEncoding(5, output_mode="count"), NUMBERS),
    "discretization": (lambda: layers.Discretization([-0.5, 0.0, 0.3]), SOUND),
    "normalization": (lambda: adapted(layers.Normalization(), PICTURES), PICTURES),
    "resize_cropping": resizing("bilinear", crop_to_aspect_ratio=True),
    "resize_padding": resizing("nearest", pad_to_aspect_ratio=True),
    "resize_lanczos": resizing("lanczos3"),
    "center_crop": (lambda: layers.CenterCrop(8, 20), PICTURES),
    "auto_contrast": (layers.AutoContrast, PICTURES),
    "rotation": (lambda: layers.RandomRotation((0.2, 0.2)), PICTURES / 255),
    "mel_spectrogram": (lambda: layers.MelSpectrogram(128, 64, num_mel_bins=8), SOUND),
}


@pytest.mark.parametrize("name", LAYERS)
def test_keras_layer(name, tmp_path):
    make_layer, data = LAYERS[name]
    x = keras.Input(data.shape[1:], dtype=tf.as_dtype(data.dtype).name, name="x")
    keras.Model(x, make_layer()(x)).export(str(tmp_path), verbose=False)
    assert_same_signature(tmp_path, [{"x": data}, {"x": data[2:]}], slack=20)


def save(module, function, spec, folder):
    signature = tf.function(function).get_concrete_function(spec)
    tf.saved_model.save(module, str(folder), signatures=signature)


def test_a_vocabulary_among_the_assets(tmp_path):
    (tmp_path / "colours.txt").write_text("\n".join(COLOURS))
    columns = (tf.string, tf.lookup.TextFileIndex.WHOLE_LINE, tf.int64, tf.lookup.TextFileIndex.LINE_NUMBER)
    module = tf.Module()
    module.table = tf.lookup.StaticVocabularyTable(
        tf.lookup.TextFileInitializer(str(tmp_path / "colours.txt"), *columns), 5
    )
    save(module, module.table.lookup, tf.TensorSpec([None, 2], tf.string, "keys"), tmp_path / "model")
    (tmp_path / "colours.txt").unlink()
    assert_same_signature(tmp_path / "model", [{"keys": WORDS}])


def test_a_mutable_table_starts_from_its_checkpoint(tmp_path):
    module = tf.Module()
    module.seen = tf.lookup.experimental.MutableHashTable(tf.string, tf.int64, 0)
    module.seen.insert(["red"], np.array([40]))

    def count(words):
        counts = module.seen.lookup(words) + 1
        module.seen.insert(words, counts)
        return counts

    save(module, count, tf.TensorSpec([None], tf.string, "words"), tmp_path)
    assert_same_signature(tmp_path, [{"words": row} for row in WORDS])


def test_feature_columns(tmp_path):
    columns = tf.feature_column
    colour = columns.categorical_column_with_vocabulary_list("colour", COLOURS, num_oov_buckets=2)
    size = columns.bucketized_column(columns.numeric_column("size", default_value=1.0), [0.5, 2.5])
    features = [
        columns.embedding_column(columns.weighted_categorical_column(colour, "weight"), 3, "sqrtn"),
        columns.embedding_column(columns.crossed_column([colour, size], 20), 2),
        columns.indicator_column(columns.categorical_column_with_hash_bucket("colour", 7)),
        size,
    ]
    module = tf.Module()
    module.layer = tf_keras.layers.DenseFeatures(features)
    layout = columns.make_parse_example_spec(features)
    save(
        module,
        lambda examples: module.layer(tf.io.parse_example(examples, layout)),
        tf.TensorSpec([None], tf.string),
        tmp_path,
    )

    def example(count):
        message = tf.train.Example()
        message.features.feature["colour"].bytes_list.value.extend(WORDS[2:0:-1].ravel()[:count])
        message.features.feature["weight"].float_list.value.extend(RNG.uniform(0.5, 2, count))
        message.features.feature["size"].float_list.value.append(count)
        return message.SerializeToString()

    assert_same_signature(
        tmp_path, [{"examples": np.array(list(map(example, counts)), object)} for counts in ([2, 0, 1], [0])]
    )
