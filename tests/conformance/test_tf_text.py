"""Strings, hashes, encodings, examples and lookup tables."""

import base64

import numpy as np
import pytest
import tensorflow as tf
from tf_harness import (
    INDICES,
    STRING,
    Parameter,
    Row,
    assert_same,
    check_row,
    compare_graph,
    each,
    note_exercised,
    rows,
    run_tensorflow,
    run_weir,
)

import weir

tf1 = tf.compat.v1

PIECES = [
    "a",
    "B",
    "weir",
    " ",
    "  ",
    ",",
    ", ",
    "\t",
    "\n",
    "\u00e9",
    "\u00c9t\u00c9",
    "\u4e16",
    "\U0001f30a",
    "1.5",
]


def strings(draw, shape, pieces=PIECES, longest=6):
    encoded = [piece if isinstance(piece, bytes) else piece.encode() for piece in pieces]
    values = np.empty(shape, object)
    for index in np.ndindex(*shape):
        values[index] = b"".join(draw.choice(encoded) for _ in range(draw.integer(0, longest)))
    return values


def text(value):
    return Parameter(np.array(value.encode(), object))


def any_text(draw):
    return strings(draw, draw.shape(0, 3))


def unit(draw):
    return draw.choice(["BYTE", "UTF8_CHAR"])


def substring(draw):
    x = any_text(draw) + np.array("\u00e9bc".encode(), object)
    shape = draw.choice([[], list(np.shape(x))])
    positions, lengths = draw.tensor(shape, None, -3, 3), draw.tensor(shape, None, -1, 9)
    return dict(input=np.asarray(x, object), pos=positions, len=lengths, unit=unit(draw))


def recase(draw):
    pieces = [*PIECES, "\u00df", "\u03a3", "\u0130", "\u0416"]
    return dict(input=strings(draw, draw.shape(0, 2), pieces), encoding=draw.choice(["", "utf-8"]))


def join(draw):
    shape = draw.shape()
    parts = [strings(draw, draw.choice([shape, []])) for _ in range(draw.integer(1, 3))]
    return dict(inputs=parts, separator=draw.choice(["", "--"]))


def reduce_join(draw):
    x = strings(draw, draw.shape(1, 3))
    axes = draw.index(draw.axes(x.ndim), "int32")
    return dict(inputs=x, reduction_indices=axes, keep_dims=draw.chance(), separator=draw.choice(["", "-"]))


def segment_join(draw):
    x = strings(draw, draw.shape(1, 3, empty=False))
    ids = draw.indices(x.shape[: draw.integer(1, x.ndim)], 4)
    return dict(inputs=x, segment_ids=ids, num_segments=5, separator="-")


def split(draw):
    delimiter = text(draw.choice(["", " ", ", ", "a"]))
    return dict(input=strings(draw, draw.shape(1, 1)), delimiter=delimiter, skip_empty=draw.chance())


def split_v2(draw):
    separator = text(draw.choice(["", " ", ", ", "a"]))
    return dict(input=strings(draw, draw.shape(1, 1)), sep=separator, maxsplit=draw.integer(-1, 3))


def row_splits(draw, dtype="int64"):
    return np.cumsum([0, *draw.integers(draw.integer(1, 4), 0, 4)]).astype(dtype)


def ngrams(draw):
    splits, padding = row_splits(draw, draw.index_type), draw.integer(-1, 2)
    return dict(
        data=strings(draw, [splits[-1]]),
        data_splits=splits,
        separator="|",
        ngram_widths=draw.integers(draw.integer(1, 3), 1, 5),
        left_pad="<",
        right_pad=">",
        pad_width=padding,
        preserve_short_sequences=padding >= 0 and draw.chance(),
    )


PATTERNS = [
    "(a|B)+",
    r"(\s*)",
    r"(\w+)$",
    "(.*)",
    "(?i)(\u00e9)t",
    r"([[:punct:]])",
    r"^(\pL?)",
    "(?s)(.+)",
    "()",
]


def match(wrap):
    pieces = [*PIECES, b"\xff"]
    return lambda draw: dict(
        input=strings(draw, draw.shape(0, 2), pieces), pattern=wrap(draw.choice(PATTERNS))
    )


def replace(wrap):
    def arguments(draw):
        rewrite = wrap(draw.choice(["", "_", r"<\1\\\0>"]))
        return dict(match(wrap)(draw), rewrite=rewrite, replace_global=draw.chance())

    return arguments


def as_string(draw):
    x = draw.tensor(draw.shape(), None, -100, 100, special=True)
    if draw.dtype in ("bool", "string"):
        return dict(input=x)
    layout = dict(width=draw.choice([-1, 9]), fill=draw.choice(["", "0", "+", "-", " "]))
    if "int" not in draw.dtype:
        layout |= {"precision": draw.choice([-1, 0, 3])} | draw.choice(
            [{}, {"scientific": True}, {"shortest": True}]
        )
    return dict(input=x, **layout)


def to_number(draw):
    numbers = ["0", " 12", "+7 ", "2147483647"] + ([] if draw.dtype.startswith("u") else ["-3"])
    if "float" in draw.dtype:
        numbers += ["1.5e3", ".25", "-inf", "nan", "1e-3", "1e999", "1e-999"]
    return dict(string_tensor=np.array([number.encode() for number in numbers], object), out_type=draw.dtype)


def string_format(draw):
    inputs = [draw.tensor(draw.shape(0, 3, empty=False)) for _ in range(2)]
    return dict(inputs=inputs, template="one %s, two %s.", summarize=draw.choice([-1, 1, 3]))


def hashed(name, **attributes):
    return lambda draw: {name: strings(draw, draw.shape(), longest=30), "num_buckets": 10**9, **attributes}


def sparse_features(draw, batch):
    lengths = [draw.integers(batch, 0, 3) for _ in range(draw.integer(1, 2))]
    coordinates = [
        [(row, place) for row, count in enumerate(each) for place in range(count)] for each in lengths
    ]
    return (
        [np.array(each, np.int64).reshape(-1, 2) for each in coordinates],
        [feature_values(draw, [sum(each)]) for each in lengths],
        [np.array([batch, 3], np.int64) for _ in lengths],
    )


def feature_values(draw, shape):
    return draw.tensor(shape, draw.choice(["string", "int64"]))


def sparse_cross_v2(draw):
    batch = draw.integer(1, 4)
    indices, values, shapes = sparse_features(draw, batch)
    dense = [feature_values(draw, [batch, draw.integer(1, 2)]) for _ in range(draw.integer(0, 2))]
    return dict(indices=indices, values=values, shapes=shapes, dense_inputs=dense, sep=text("+"))


def cross_options(draw):
    return dict(hashed_output=draw.dtype == "int64", num_buckets=draw.choice([0, 100]), hash_key=956888297470)


def sparse_cross(draw):
    features = sparse_cross_v2(draw)
    del features["sep"]
    return dict(**features, **cross_options(draw), out_type=draw.dtype, internal_type=draw.dtype)


def ragged_cross(draw):
    splits = row_splits(draw)
    indices, values, shapes = sparse_features(draw, len(splits) - 1)
    return dict(
        ragged_values=[feature_values(draw, [splits[-1]])],
        ragged_row_splits=[splits],
        sparse_indices=indices,
        sparse_values=values,
        sparse_shape=shapes,
        dense_inputs=[feature_values(draw, [len(splits) - 1, 2])],
        input_order="".join(draw.rng.permutation(list("RD" + "S" * len(values)))),
        out_values_type=draw.dtype,
        out_row_splits_type="int64",
        **cross_options(draw),
    )


def raw_bytes(draw, length):
    """No byte is large, so that no float is NaN."""
    values = np.empty(draw.shape(0, 2), object)
    for index in np.ndindex(*values.shape):
        values[index] = bytes(draw.integers(length(), 0, 1 if draw.dtype == "bool" else 60))
    return values


def decode_raw(draw):
    return dict(bytes=raw_bytes(draw, lambda: 32), out_type=draw.dtype, little_endian=draw.chance())


def decode_padded(draw):
    data = raw_bytes(draw, lambda: 8 * draw.integer(0, 4))
    return dict(input_bytes=data, fixed_length=16, out_type=draw.dtype, little_endian=draw.chance())


def decode_base64(draw):
    encoded = [base64.urlsafe_b64encode(value) for value in strings(draw, [4])]
    return dict(input=np.array([draw.choice([value, value.rstrip(b"=")]) for value in encoded], object))


def unicode_text(draw):
    return dict(
        input=strings(draw, draw.shape(0, 2), [*PIECES, b"\xff", b"\xe4\xb8", b"\xed\xa0\x80"]),
        input_encoding="UTF-8",
        errors=draw.choice(["replace", "ignore"]),
        replacement_char=draw.choice([65533, 63]),
        replace_control_characters=draw.chance(),
    )


def unicode_encode(draw):
    splits = row_splits(draw, draw.index_type)
    codes = draw.rng.choice([65, 0xE9, 0x4E16, 0x1F30A, 0xD800, 0x110000], splits[-1]).astype(np.int32)
    return dict(input_values=codes, input_splits=splits, output_encoding="UTF-8")


def decode_csv(draw):
    records = np.array([b'1,"a ""b"", c",2.5,x', b"2,,n/a,", b'3,plain,"7",y'], object)
    defaults = [np.zeros(0, np.int32), np.array([b"none"], object), np.array([-1], np.float32)]
    return dict(
        records=records[: draw.integer(0, 3)], record_defaults=defaults, na_value="n/a", select_cols=[0, 1, 2]
    )


def example(draw):
    message = tf.train.Example()
    features = message.features.feature
    features["pair"].float_list.value.extend(draw.tensor([2], "float32"))
    if draw.chance():
        features["label"].int64_list.value.append(draw.integer(-9, 9))
    if draw.chance(0.8):
        features["words"].bytes_list.value.extend(strings(draw, [draw.integer(0, 3)]))
    if draw.chance(0.8):
        features["steps"].int64_list.value.extend(draw.integers(2 * draw.integer(0, 3), -9, 9))
    return message.SerializeToString()


DENSE_KEYS = ["pair", "label", "steps"]


def example_layout(serialized):
    return dict(
        serialized=np.array(serialized, object),
        dense_defaults=[np.zeros(0, np.float32), np.array(-1), np.array(7)],
        dense_shapes=[[2], [], [None, 2]],
        sparse_types=[tf.string],
    )


def examples(draw):
    return [example(draw) for _ in range(draw.integer(1, 4))]


def parse_example(draw):
    keys = dict(sparse_keys=[text("words")], dense_keys=list(map(text, DENSE_KEYS)))
    return dict(**example_layout(examples(draw)), **keys, names=np.zeros(0, object))


def parse_example_v2(draw):
    keys = dict(sparse_keys=["words"], dense_keys=DENSE_KEYS, ragged_keys=["absent"], names=[])
    return dict(
        **example_layout(draw.choice([examples, example])(draw)),
        **{
            name: Parameter(np.array([key.encode() for key in value], object)) for name, value in keys.items()
        },
        num_sparse=1,
        ragged_value_types=[tf.float32],
        ragged_split_types=[draw.index_type],
    )


def parse_single_example(draw):
    return dict(**example_layout(example(draw)), num_sparse=1, sparse_keys=["words"], dense_keys=DENSE_KEYS)


ROWS = [
    Row("StringLength", lambda draw: dict(input=any_text(draw), unit=unit(draw)), STRING),
    Row("Substr", substring, INDICES),
    *rows("StringLower StringUpper", recase, types=STRING),
    Row("StringStrip", lambda draw: dict(input=any_text(draw)), STRING),
    Row("StringJoin", join, STRING),
    Row("ReduceJoin", reduce_join, STRING),
    Row("UnsortedSegmentJoin", segment_join, STRING),
    Row("StringSplit", split, STRING),
    Row("StringSplitV2", split_v2, STRING),
    Row("StringNGrams", ngrams, STRING),
    Row("RegexFullMatch", match(text), STRING),
    Row("StaticRegexFullMatch", match(str), STRING),
    Row("RegexReplace", replace(text), STRING),
    Row("StaticRegexReplace", replace(str), STRING),
    Row("AsString", as_string),
    Row("StringToNumber", to_number, type_attribute="out_type"),
    Row("StringFormat", string_format, ["int32", "float16", "float32", "float64", "bool", "string"]),
    Row("StringToHashBucketFast", hashed("input"), STRING),
    Row("StringToHashBucket", hashed("string_tensor"), STRING),
    Row("StringToHashBucketStrong", hashed("input", key=[133, -137]), STRING),
    Row("SparseCross", sparse_cross, ["string", "int64"]),
    Row("SparseCrossV2", sparse_cross_v2, STRING),
    Row("RaggedCross", ragged_cross, ["string", "int64"]),
    Row("DecodeRaw", decode_raw, type_attribute="out_type"),
    Row("DecodePaddedRaw", decode_padded, type_attribute="out_type"),
    Row("EncodeBase64", lambda draw: dict(input=any_text(draw), pad=draw.chance()), STRING),
    Row("DecodeBase64", decode_base64, STRING),
    Row("UnicodeDecode", lambda draw: dict(unicode_text(draw), Tsplits=draw.dtype), INDICES),
    Row("UnicodeDecodeWithOffsets", unicode_text, STRING),
    Row("UnicodeTranscode", lambda draw: dict(unicode_text(draw), output_encoding="UTF-8"), STRING),
    Row("UnicodeEncode", unicode_encode, STRING),
    Row("DecodeCSV", decode_csv, STRING),
    Row("ParseExample", parse_example, STRING),
    Row("ParseExampleV2", parse_example_v2, STRING),
    Row("ParseSingleExample", parse_single_example, STRING),
]


@each(ROWS)
def test_op(row):
    check_row(row)


def test_a_pattern_that_backtracks_without_end_is_an_error():
    with tf.Graph().as_default() as graph:
        x = tf1.placeholder(tf.string, [])
        matches = tf.strings.regex_full_match(x, "(a|aa)+")
    with pytest.raises(weir.Error, match="cannot match the pattern"):
        run_weir(graph, {x.name: np.array(b"a" * 80 + b"b", object)}, [matches.name])


def table_op(name, version):
    return getattr(tf.raw_ops, name + version)


def sorted_entries(keys, values):
    """A table's order is its own affair."""
    order = tf.argsort(keys)
    return [tf.gather(keys, order), tf.gather(values, order)]


@pytest.mark.parametrize("version", ["", "V2"])
@pytest.mark.parametrize("filler", ["InitializeTable", "LookupTableImport"])
@pytest.mark.parametrize(
    ("keys", "values", "fallback"),
    [
        ([b"a", b"", b"weir"], np.array([5, 6, 7]), np.int64(-1)),
        (np.array([3, -1, 9]), [b"x", b"y", b"z"], b"?"),
    ],
    ids=["from_strings", "to_strings"],
)
def test_fixed_table(version, filler, keys, values, fallback):
    with tf.Graph().as_default() as graph:
        key_type, value_type = tf.constant(keys).dtype, tf.constant(values).dtype
        table = table_op("HashTable", version)(key_dtype=key_type, value_dtype=value_type)
        fill = table_op(filler, version)(table_handle=table, keys=keys[:2], values=values[:2])
        wanted = tf1.placeholder(key_type, [None, 3])
        found = table_op("LookupTableFind", version)(table_handle=table, keys=wanted, default_value=fallback)
        size = table_op("LookupTableSize", version)(table_handle=table)
    feed = np.array([keys, keys[::-1]], key_type.as_numpy_dtype)
    compare_graph(graph, {wanted: feed}, [found, size], init=[fill])
    with pytest.raises(weir.Error, match="not initialised"):
        run_weir(graph, {wanted.name: feed}, [found.name])


@pytest.mark.parametrize("version", ["", "V2"])
@pytest.mark.parametrize("value_shape", [[], [2]])
def test_mutable_table_remembers(version, value_shape):
    with tf.Graph().as_default() as graph:
        types = dict(key_dtype=tf.int64, value_dtype=tf.float32)
        if value_shape:
            table = table_op("MutableHashTableOfTensors", version)(**types, value_shape=value_shape)
        else:
            table = table_op("MutableHashTable", version)(**types)
        size = table_op("LookupTableSize", version)(table_handle=table)
        keys = tf1.placeholder(tf.int64, [3]) * size
        with tf.control_dependencies([size]):
            found = table_op("LookupTableFind", version)(
                table_handle=table, keys=keys, default_value=tf.fill(value_shape, 0.5)
            )
        changed = table_op("LookupTableInsert", version)(table_handle=table, keys=keys, values=found + 1)
        if version:
            with tf.control_dependencies([changed]):
                changed = tf.raw_ops.LookupTableRemoveV2(
                    table_handle=table, keys=tf.constant([2, 50], tf.int64)
                )
        with tf.control_dependencies([changed]):
            entries = table_op("LookupTableExport", version)(
                table_handle=table, Tkeys=tf.int64, Tvalues=tf.float32
            )
        fetches = [size, found, *sorted_entries(*entries)]
    compare_graph(graph, {"Placeholder:0": np.array([0, 1, 2])}, fetches, steps=4)


def vocabulary_graph(version, path, **columns):
    with tf.Graph().as_default() as graph:
        table = table_op("HashTable", version)(key_dtype=tf.string, value_dtype=tf.int64)
        table_op("InitializeTableFromTextFile", version)(
            table_handle=table, filename=str(path), name="fill", **columns
        )
        keys = tf.constant(["red", "green,7", "green", "blue", "other"])
        missing = tf.constant(-1, tf.int64)
        table_op("LookupTableFind", version)(
            table_handle=table, keys=keys, default_value=missing, name="found"
        )
    return graph


@pytest.mark.parametrize("version", ["", "V2"])
@pytest.mark.parametrize(
    "columns",
    [
        dict(key_index=-2, value_index=-1, offset=2),
        dict(key_index=0, value_index=1, delimiter=","),
        dict(key_index=0, value_index=-1, delimiter=",", vocab_size=2),
    ],
)
def test_table_from_a_file(version, columns, tmp_path):
    (tmp_path / "words.txt").write_bytes(b"red,5\r\ngreen,7\nblue,-2\n")
    graph = vocabulary_graph(version, tmp_path / "words.txt", **columns)
    (tmp_path / "graph.pb").write_bytes(graph.as_graph_def().SerializeToString())
    stream = weir.load(tmp_path / "graph.pb", inputs=[], outputs=["found:0"], init=["fill"]).stream()
    [[expected]] = run_tensorflow(graph, {}, ["found:0"], ["fill"])
    assert_same(stream.step({})["found:0"], expected)
    note_exercised(graph.as_graph_def())


def test_a_vocabulary_outside_the_models_folder_is_refused(tmp_path):
    (tmp_path / "words.txt").write_bytes(b"red\n")
    graph = vocabulary_graph("V2", tmp_path / "words.txt", key_index=-2, value_index=-1)
    with pytest.raises(weir.Error, match="outside the model's folder"):
        run_weir(graph, {}, ["found:0"], ["fill"])
