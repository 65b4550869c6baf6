"""Cases that other engines have got wrong."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx_models import floats, load, run

# What a GRU of size 1 with every weight 1 gives when it is fed ones.
UNIT_GRU = [0.204824, 0.346753, 0.451697, 0.532541]
WEIGHTS = "<float[1,3,1] w = {1, 1, 1}, float[1,1,1] zero = {0}>"


def ones(*shape):
    return np.ones(shape, np.float32)


def test_a_streaming_gru_keeps_its_state(tmp_path):
    text = f"""m (float[1,1,1] x, float[1,1,1] h) => (float[1,1,1,1] y, float[1,1,1] next) {WEIGHTS}
        {{ y, next = GRU<hidden_size = 1>(x, w, w, "", "", h) }}"""
    stream = load(text, tmp_path, state={"h": "next"}).stream()
    assert_allclose(
        [stream.step({"x": ones(1, 1, 1)})["y"].item() for _ in range(3)], UNIT_GRU[:3], atol=1e-6
    )


def test_a_plain_gru_keeps_no_state(tmp_path):
    text = f"""m (float[3,1,1] x) => (float[3,1,1,1] y) {WEIGHTS}
        {{ y, unused = GRU<hidden_size = 1>(x, w, w, "", "", zero) }}"""
    stream = load(text, tmp_path).stream()
    for _ in range(2):
        assert_allclose(stream.step({"x": ones(3, 1, 1)})["y"].ravel(), UNIT_GRU[:3], atol=1e-6)


def test_state_is_paired_by_name_not_by_order(tmp_path):
    text = """m (float[1] c, float[1] c_len) => (float[1] c_len_next, float[1] c_next)
        <float one = {1}, float ten = {10}> { c_next = Add(c, one)  c_len_next = Add(c_len, ten) }"""
    stream = load(text, tmp_path, state={"c": "c_next", "c_len": "c_len_next"}).stream()
    for step in (1, 2):
        stream.step({})
        assert (stream.state["c"].item(), stream.state["c_len"].item()) == (step, 10 * step)


def test_streams_of_one_model_do_not_meet(tmp_path):
    text = "m (float[1] x, float[1] s) => (float[1] next) { next = Add(s, x) }"
    model = load(text, tmp_path, state={"s": "next"}, outputs=["next"])
    add = lambda stream, x: stream.step({"x": floats([x])})["next"].item()
    first, second = model.stream(), model.stream()
    assert [(add(first, 1), add(second, 10)) for _ in range(3)] == [(1, 10), (2, 20), (3, 30)]

    def count_by(x):
        stream = model.stream()
        return [add(stream, x) for _ in range(2000)]

    with ThreadPoolExecutor(2) as pool:
        assert_array_equal(list(pool.map(count_by, [1, 10])), np.outer([1, 10], range(1, 2001)))


@pytest.mark.parametrize(("trips", "starts", "count"), [(0, True, 0), (5, False, 0), (3, True, 3)])
@pytest.mark.parametrize("trips_type", ["int64", "float"])  # Only an integer input becomes a constant.
def test_a_loop_that_never_runs_keeps_its_values_and_shapes(tmp_path, trips, starts, count, trips_type):
    text = f"""m ({trips_type} n, bool go, float[2] x) => (float[2] last, float[?,2] all) {{
        trips = Cast<to = 7>(n)
        last, all = Loop(trips, go, x) <body = body (i, c, v) => (c, twice, item) {{
            twice = Add(v, v)  item = Identity(twice) }}> }}"""
    outputs = run(text, tmp_path, n=trips, go=starts, x=floats([1, 2]))
    assert_array_equal(outputs["last"], floats([1, 2]) * 2**count)
    assert_array_equal(outputs["all"], floats(np.outer(2 ** np.arange(1, count + 1), [1, 2])), strict=True)


def test_a_branch_may_leave_the_rank_of_a_convolution_open(tmp_path):
    text = """m (float[1,1,3,n] x) => (float[1,1,2] y)
        <float[1,1,2] w = {1, 1}, int64[1] last = {3}, int64 one = {1}> {
        size = Shape<start = 3>(x)
        is_one = Equal(size, one)
        signal = If(is_one) <then_branch = a () => (cut) { cut = Squeeze(x, last) },
                             else_branch = b () => (same) { same = Identity(x) }>
        y = Conv(signal, w) }"""
    y = run(text, tmp_path, x=floats([1, 2, 3]).reshape(1, 1, 3, 1))["y"]
    assert_array_equal(y, floats([[[3, 5]]]), strict=True)


def test_linear_before_reset_without_a_bias(tmp_path):
    text = f"""m (float[3,3,1] x) => (float[3,1,3,1] y) {WEIGHTS}
        {{ y = GRU<hidden_size = 1, linear_before_reset = 1>(x, w, w) }}"""
    stream = load(text, tmp_path).stream()
    for _ in range(2):
        assert_allclose(stream.step({"x": ones(3, 3, 1)})["y"].reshape(3, 3).T, [UNIT_GRU[:3]] * 3, atol=1e-6)


def test_a_reverse_layer_leaves_outputs_where_their_inputs_are(tmp_path):
    text = """m (float[3,1,1] x) => (float[3,1,1,1] y) <float[1,1,1] w = {1}>
        { y = RNN<hidden_size = 1, direction = "reverse">(x, w, w) }"""
    y = run(text, tmp_path, x=floats([0.1, 0.2, 0.3]).reshape(3, 1, 1))["y"]
    assert_allclose(y.ravel(), [0.504450, 0.455258, 0.291313], atol=1e-6)


@pytest.mark.parametrize(("results", "fetched"), [("y, h", "y, h"), ("y", "y"), ('"", h', "h")])
def test_any_outputs_of_a_gru_may_be_left_out(tmp_path, results, fetched):
    text = f"m (float[2,1,1] x) => ({fetched}) {WEIGHTS} {{ {results} = GRU<hidden_size = 1>(x, w, w) }}"
    outputs = run(text, tmp_path, x=ones(2, 1, 1))
    for name in fetched.split(", "):
        assert_allclose(outputs[name].ravel(), UNIT_GRU[:2] if name == "y" else UNIT_GRU[1:2], atol=1e-6)


def test_fast_activations_stay_in_range(tmp_path):
    text = """m (float[2] a, float[n] b) => (s, root, t) <float half = {0.5}>
        { s = Sigmoid(a)  root = Pow(s, half)  t = Tanh(b) }"""
    outputs = run(text, tmp_path, a=floats([-18.25, -18.5625]), b=floats(np.arange(8.8, 9.005, 0.01)))
    assert ((outputs["s"] >= 0) & (outputs["s"] <= 1e-7)).all()
    assert np.isfinite(outputs["root"]).all()
    assert (outputs["t"] <= 1).all()


def test_a_transposed_convolution_takes_negative_pads(tmp_path):
    text = """m (float[1,1,2] x) => (y) <float[1,1,3] w = {1, 1, 1}>
        { y = ConvTranspose<strides = [2], pads = [0, -1]>(x, w) }"""
    assert_array_equal(run(text, tmp_path, x=floats([[[1, 2]]]))["y"].ravel(), [1, 1, 3, 2, 2, 0])
