"""What ONNX's node tests cannot show: random numbers, sequences within a graph, and open dimensions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx_models import floats, load, parse, run, save

DRAWS = 20_000


@pytest.mark.parametrize(
    ("call", "mean", "deviation"),
    [
        (f"RandomUniform<shape = [{DRAWS}], low = 2.0, high = 5.0, seed = 1.0>()", 3.5, 0.75**0.5),
        ("RandomUniformLike<seed = 1.0>(x)", 0.5, 12**-0.5),
        (f"RandomNormal<shape = [{DRAWS}], mean = 1.0, scale = 0.5, seed = 0.0>()", 1, 0.5),
        ("RandomNormalLike<dtype = 11, seed = 1.0>(x)", 0, 1),
        ("Bernoulli<seed = 1.0>(x)", 0.2, 0.4),
        (f"Multinomial<sample_size = {DRAWS}, seed = 1.0>(logits)", 0.8, 0.4),
        ("Dropout<seed = 1>(x, ratio, trains)", 0.2, 0.1),
    ],
)
def test_seeded_draws_repeat_across_streams_but_not_across_steps(tmp_path, call, mean, deviation):
    constants = "<float[1,2] logits = {0, 1.386294}, float ratio = {0.2}, bool trains = {1}>"
    model = load(f"m (float[n] x) => (y) {constants} {{ y = {call} }}", tmp_path)
    draw = lambda stream: stream.step({"x": np.full(DRAWS, 0.2, np.float32)})["y"]
    stream = model.stream()
    first = draw(stream)
    assert_allclose([first.mean(), first.std()], [mean, deviation], atol=0.03 * deviation)
    assert (draw(stream) != first).any()
    assert_array_equal(draw(model.stream()), first)


def test_unseeded_streams_differ(tmp_path):
    model = load("m () => (y) { y = RandomUniform<shape = [8]>() }", tmp_path)
    assert (model.stream().step()["y"] != model.stream().step()["y"]).any()


def test_sequences_count_positions_from_either_end(tmp_path):
    text = """m (float[3,2] x, int64 place) => (item, joined, stacked, length) {
        rows = SplitToSequence<keepdims = 0>(x)
        item = SequenceAt(rows, place)
        fewer = SequenceErase(rows, place)
        turned = SequenceInsert(fewer, item)
        joined = ConcatFromSequence<axis = 0>(turned)
        stacked = ConcatFromSequence<axis = -1, new_axis = 1>(turned)
        length = SequenceLength(fewer) }"""
    stream = load(text, tmp_path).stream()
    x = floats([[1, 2], [3, 4], [5, 6]])
    for place, order in [(0, [1, 2, 0]), (-2, [0, 2, 1])]:
        outputs = stream.step({"x": x, "place": place})
        assert_array_equal(outputs["item"], x[place])
        assert_array_equal(outputs["joined"], x[order].ravel())
        assert_array_equal(outputs["stacked"], x[order].T)
        assert outputs["length"] == 2


def test_group_normalization_in_opset_18_scales_each_group(tmp_path):
    text = """m (float[1,4,1] x) => (y) <float[2] scale = {2, 3}, float[2] bias = {0, 10}>
        { y = GroupNormalization<num_groups = 2, epsilon = 0.0>(x, scale, bias) }"""
    assert_allclose(run(text, tmp_path, x=floats([[[0], [4], [7], [5]]]))["y"].ravel(), [-2, 2, 13, 7])


def test_integer_products_are_exact_beyond_single_precision(tmp_path):
    text = "m (uint8[2,n] a, uint8[n,2] b) => (y) { y = MatMulInteger(a, b) }"
    a = np.random.default_rng(0).integers(200, 256, (2, 3001), np.uint8)
    assert_array_equal(run(text, tmp_path, a=a, b=a.T)["y"], a.astype(np.int32) @ a.T)


def test_a_convolutional_network_compiles_once_for_any_batch(tmp_path, command):
    model = parse("""m (float[4,1,4,4] all, float[4] wanted) => (y)
        <float[2,1,1,2] w = {1, 2, 3, 4}, float[2] v = {1, 2}, float[2,2] dense = {1, 2, 3, 4},
         int64[2] rows = {0, -1}, int64[8] pads = {0, 0, 1, 1, 0, 0, 1, 1}, float[4] scales = {1, 1, 2, 2}> {
        kept = Cast<to = 9>(wanted)  x = Compress<axis = 0>(all, kept)
        a = Pad(x, pads)  b = Conv<auto_pad = "SAME_UPPER">(a, w, v)  c = BatchNormalization(b, v, v, v, v)
        d = MaxPool<kernel_shape = [2, 2]>(c)  e = Resize(d, "", scales)  f = GlobalAveragePool(e)
        g = Reshape(f, rows)  h = Flatten(g)  i = Gemm(h, dense, v)  y = Softmax(i) }""")
    profile = command("bench", save(model, tmp_path), "-i", "wanted=[1,0,1,1]", "--steps=1", "--profile")
    assert "[?," in profile
    assert "deferred" not in profile
