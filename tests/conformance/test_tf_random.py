"""Random ops: TensorFlow's own stream where Weir follows it, and otherwise the same distribution."""

import numpy as np
import pytest
import tensorflow as tf
from tf_harness import (
    FLOATS,
    INDICES,
    WIDE_FLOATS,
    Row,
    Variable,
    check_row,
    compare_graph,
    each,
    note_exercised,
    rows,
    run_tensorflow,
    run_weir,
)

import weir

PHILOX = 1


def own(draw):
    return dict(seed=draw.integer(-5, 2**40), seed2=draw.integer(0, 99))


def seeded(draw):
    return dict(seed=draw.tensor([2], draw.index_type, -99, 99))


def keyed(draw):
    counter = np.array([2**64 - draw.integer(1, 9), draw.integer(0, 9)], np.uint64)
    return dict(key=draw.tensor([1], "uint64", 0, 2**50), counter=counter, alg=PHILOX)


def stored(draw):
    return dict(resource=Variable(draw.tensor([3], "int64", -(2**50), 2**50)), algorithm=PHILOX)


def filled(source):
    return lambda draw: dict(shape=draw.index(draw.shape()), dtype=draw.dtype, **source(draw))


def bounded(source):
    def arguments(draw):
        bounds = dict(minval=draw.tensor([], None, -(2**31), 0), maxval=draw.tensor([], None, 1, 2**31 - 1))
        return dict(shape=draw.index(draw.shape()), **bounds, **source(draw))

    return arguments


def parameters(draw, high):
    values = draw.tensor(draw.shape(0, 2, empty=False), None, 0.2, high)
    return np.where(draw.rng.random(values.shape) < 0.2, np.ones_like(values), values)


def with_parameters(source, name, high, **attributes):
    def arguments(draw):
        values, shape = parameters(draw, high), draw.integers(draw.integer(0, 2), 1, 4)
        if source is not own:
            shape += values.shape
        return {"shape": draw.index(shape), name: values, **source(draw), **attributes}

    return arguments


def categories(source):
    def arguments(draw):
        logits = draw.tensor(draw.integers(2, 1, 5))
        return dict(
            logits=logits, num_samples=draw.integer(0, 7), output_dtype=draw.index_type, **source(draw)
        )

    return arguments


def shuffled(source):
    return lambda draw: dict(value=draw.tensor(draw.shape()), **source(draw))


def read_and_skip(draw):
    return dict(resource=stored(draw)["resource"], alg=PHILOX, delta=draw.tensor([], "uint64", 0, 999))


WORDS = (*INDICES, "uint32", "uint64")

ROWS = [
    *rows("RandomUniform RandomStandardNormal TruncatedNormal", filled(own), types=FLOATS),
    *rows(
        "StatelessRandomUniform StatelessRandomNormal StatelessTruncatedNormal", filled(seeded), types=FLOATS
    ),
    *rows(
        "StatelessRandomUniformV2 StatelessRandomNormalV2 StatelessTruncatedNormalV2",
        filled(keyed),
        types=FLOATS,
    ),
    *rows("StatefulUniform StatefulStandardNormalV2 StatefulTruncatedNormal", filled(stored), types=FLOATS),
    Row("StatelessRandomUniformFullInt", filled(seeded), WORDS),
    Row("StatelessRandomUniformFullIntV2", filled(keyed), WORDS),
    Row("StatefulUniformFullInt", filled(stored), WORDS),
    Row("RandomUniformInt", bounded(own), INDICES),
    Row("StatelessRandomUniformInt", bounded(seeded), INDICES),
    Row("StatelessRandomUniformIntV2", bounded(keyed), INDICES),
    Row("StatefulUniformInt", bounded(stored), INDICES),
    Row("RandomGamma", with_parameters(own, "alpha", 4)),
    Row("StatelessRandomGammaV2", with_parameters(seeded, "alpha", 4), WIDE_FLOATS),
    Row("StatelessRandomGammaV3", with_parameters(keyed, "alpha", 4), WIDE_FLOATS),
    Row("RandomPoissonV2", with_parameters(own, "rate", 30), type_attribute="R"),
    Row("StatelessRandomPoisson", with_parameters(seeded, "lam", 30, dtype="int32"), WIDE_FLOATS),
    Row("Multinomial", categories(own)),
    Row("StatelessMultinomial", categories(seeded)),
    Row("RandomShuffle", shuffled(own)),
    Row("StatelessShuffle", shuffled(keyed)),
    *rows("StatelessRandomGetKeyCounter StatelessRandomGetKeyCounterAlg", seeded, types=INDICES),
    Row("StatelessRandomGetAlg", lambda draw: {}, INDICES),
    Row("RngReadAndSkip", read_and_skip, INDICES),
    Row("RngSkip", lambda draw: dict(stored(draw), delta=draw.integer(0, 999)), INDICES),
]


@each(ROWS)
def test_op(row):
    check_row(row)


def test_seeded_streams_go_on_from_step_to_step():
    seeds = dict(seed=7, seed2=11)
    with tf.Graph().as_default() as graph:
        fetches = [
            tf.raw_ops.RandomUniform(shape=[2, 3], dtype=tf.float32, **seeds),
            tf.raw_ops.RandomUniformInt(shape=[5], minval=-3, maxval=90, **seeds),
            tf.raw_ops.RandomStandardNormal(shape=[3], dtype=tf.float64, **seeds),
            tf.raw_ops.TruncatedNormal(shape=[9], dtype=tf.float32, **seeds),
            tf.raw_ops.RandomGamma(shape=[3], alpha=[0.5, 2.0], **seeds),
            tf.raw_ops.RandomPoissonV2(shape=[3], rate=[0.5, 20.0], **seeds),
            tf.raw_ops.Multinomial(logits=[[0.0, 1.0, 0.5]] * 2, num_samples=5, **seeds),
            tf.raw_ops.RandomShuffle(value=tf.range(10), **seeds),
        ]
    compare_graph(graph, {}, fetches, steps=3)


def test_unseeded_ops_steps_and_streams_all_differ(tmp_path):
    with tf.Graph().as_default() as graph:
        names = [tf.raw_ops.RandomUniform(shape=[4], dtype=tf.float32).name for _ in range(2)]
    (tmp_path / "graph.pb").write_bytes(graph.as_graph_def().SerializeToString())
    model = weir.load(tmp_path / "graph.pb", inputs=[], outputs=names)
    steps = [stream.step({}) for stream in [model.stream(), model.stream()] * 2]
    assert len({step[name].tobytes() for step in steps for name in names}) == 8


COUNT = 20_000
BOUNDS = dict(minvals=[-1.0, 7.0], maxvals=[2.0, 9.0])
TRIALS = dict(shape=[COUNT, 2], counts=[5.0, 400.0], probs=[0.3, 0.8], dtype=tf.float32)


def stored_binomial():
    state = tf.raw_ops.VarHandleOp(dtype=tf.int64, shape=[3], shared_name="state")
    with tf.control_dependencies([tf.raw_ops.AssignVariableOp(resource=state, value=np.array([1, 2, 3]))]):
        return tf.raw_ops.StatefulRandomBinomial(resource=state, algorithm=PHILOX, **TRIALS)


SAMPLERS = {
    "bounded_normal": lambda: tf.transpose(
        tf.raw_ops.ParameterizedTruncatedNormal(
            shape=[2, COUNT], means=0.5, stdevs=[1.0, 0.7], seed=1, **BOUNDS
        )
    ),
    "stateless_bounded_normal": lambda: tf.raw_ops.StatelessParameterizedTruncatedNormal(
        shape=[COUNT, 2], seed=[1, 2], means=0.5, stddevs=[1.0, 0.7], **BOUNDS
    ),
    "stateless_binomial": lambda: tf.raw_ops.StatelessRandomBinomial(seed=[1, 2], **TRIALS),
    "stored_binomial": stored_binomial,
}


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_distribution(sampler):
    with tf.Graph().as_default() as graph:
        name = SAMPLERS[sampler]().name
    [[expected]], [[actual]] = run_tensorflow(graph, {}, [name]), run_weir(graph, {}, [name])
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    # The largest gap between the two distribution functions, as in the Kolmogorov-Smirnov test.
    for ours, theirs in zip(np.sort(actual.T), np.sort(expected.T), strict=True):
        gaps = np.searchsorted(ours, theirs, "right") - np.searchsorted(theirs, theirs, "right")
        assert np.abs(gaps).max() < 0.02 * COUNT
    note_exercised(graph.as_graph_def())
