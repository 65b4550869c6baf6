"""A small transformer decoder with a key/value cache, as an ONNX model and in NumPy."""

import numpy as np
import onnx
from onnx import numpy_helper
from onnx_models import parse

LAYERS, HEADS, HEAD_SIZE, VOCABULARY, POSITIONS = 2, 4, 16, 97, 1024
WIDTH = HEADS * HEAD_SIZE
STATE = {f"past_{kind}{layer}": f"{kind}{layer}" for layer in range(LAYERS) for kind in ("keys", "values")}

_START = """
    past_shape = Shape(past_keys0)     past = Gather(past_shape, two)
    token_shape = Shape(tokens)        count = Gather(token_shape, one)
    total = Add(past, count)           places = Range(past, total, one)
    words = Gather(embedding, tokens)  offsets = Gather(positions, places)
    x0 = Add(words, offsets)
    batch = Slice(token_shape, first, second)
    length = Unsqueeze(count, first)
    by_head = Concat<axis = 0>(batch, length, head_shape)
    by_token = Concat<axis = 0>(batch, length, rest)
    columns = Range(zero, total, one)  rows = Unsqueeze(places, second)
    is_seen = LessOrEqual(columns, rows)
"""
# As PyTorch exports it. In these three, # stands for the layer's number and @ for the next.
_SPELLED_OUT = """
    q4# = Reshape(q#, by_head)  queries# = Transpose<perm = [0, 2, 1, 3]>(q4#)
    k4# = Reshape(k#, by_head)  new_keys# = Transpose<perm = [0, 2, 1, 3]>(k4#)
    v4# = Reshape(v#, by_head)  new_values# = Transpose<perm = [0, 2, 1, 3]>(v4#)
    keys# = Concat<axis = 2>(past_keys#, new_keys#)
    values# = Concat<axis = 2>(past_values#, new_values#)
    turned# = Transpose<perm = [0, 1, 3, 2]>(keys#)
    products# = MatMul(queries#, turned#)  scores# = Div(products#, root)
    masked# = Where(is_seen, scores#, never)  weights# = Softmax(masked#)
    mixed# = MatMul(weights#, values#)  by_time# = Transpose<perm = [0, 2, 1, 3]>(mixed#)
    attended# = Reshape(by_time#, by_token)
"""
_FUSED = f"""
    attended#, keys#, values# = Attention<is_causal = 1, q_num_heads = {HEADS}, kv_num_heads = {HEADS}>(
        q#, k#, v#, "", past_keys#, past_values#)
"""
_LAYER = """
    normal# = LayerNormalization(x#, gain)
    qkv# = MatMul(normal#, project#)  q#, k#, v# = Split<axis = 2, num_outputs = 3>(qkv#)
    ATTENTION
    heard# = MatMul(attended#, merge#)  middle# = Add(x#, heard#)
    again# = LayerNormalization(middle#, gain)
    wide# = MatMul(again#, up#)  active# = Relu(wide#)  narrow# = MatMul(active#, down#)
    x@ = Add(middle#, narrow#)
"""


def make_weights():
    shapes = {"embedding": (VOCABULARY, WIDTH), "positions": (POSITIONS, WIDTH), "head": (WIDTH, VOCABULARY)}
    for layer in range(LAYERS):
        shapes[f"project{layer}"], shapes[f"merge{layer}"] = (WIDTH, 3 * WIDTH), (WIDTH, WIDTH)
        shapes[f"up{layer}"], shapes[f"down{layer}"] = (WIDTH, 4 * WIDTH), (4 * WIDTH, WIDTH)
    random = np.random.default_rng(0)
    return {name: random.normal(0, WIDTH**-0.5, shape).astype(np.float32) for name, shape in shapes.items()}


def make_model(weights, fused) -> onnx.ModelProto:
    """With `fused`, attention is one op."""
    caches = lambda names, length: ", ".join(
        f"float[batch,{HEADS},{length},{HEAD_SIZE}] {name}" for name in names
    )
    layer = _LAYER.replace("ATTENTION", _FUSED if fused else _SPELLED_OUT)
    layers = "".join(layer.replace("#", str(n)).replace("@", str(n + 1)) for n in range(LAYERS))
    model = parse(
        f"""decoder (int64[batch,count] tokens, {caches(STATE, "past")})
            => (float[batch,count,{VOCABULARY}] logits, {caches(STATE.values(), "total")})
            {{ {_START} {layers} logits = MatMul(x{LAYERS}, head) }}""",
        opset=23 if fused else 18,
    )
    integers = {
        "zero": 0,
        "one": 1,
        "two": 2,
        "first": [0],
        "second": [1],
        "rest": [-1],
        "head_shape": [HEADS, HEAD_SIZE],
    }
    reals = {"root": HEAD_SIZE**0.5, "never": -np.inf, "gain": np.ones(WIDTH), **weights}
    for dtype, values in ((np.int64, integers), (np.float32, reals)):
        model.graph.initializer.extend(
            numpy_helper.from_array(np.array(value, dtype), name) for name, value in values.items()
        )
    return model


def logits_of(weights, tokens):
    """For a whole sequence at once, with no cache."""
    normalize = lambda x: (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)
    count = len(tokens)
    x = weights["embedding"][tokens].astype(np.float64) + weights["positions"][:count]
    for layer in range(LAYERS):
        projected = normalize(x) @ weights[f"project{layer}"]
        queries, keys, values = projected.reshape(count, 3, HEADS, HEAD_SIZE).transpose(1, 2, 0, 3)
        scores = np.tril(np.exp(queries @ keys.mT / HEAD_SIZE**0.5))
        attended = scores / scores.sum(-1, keepdims=True) @ values
        x = x + attended.transpose(1, 0, 2).reshape(count, WIDTH) @ weights[f"merge{layer}"]
        x = x + np.maximum(normalize(x) @ weights[f"up{layer}"], 0) @ weights[f"down{layer}"]
    return x @ weights["head"]
