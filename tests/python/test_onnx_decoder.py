import re

import numpy as np
import pytest
from onnx_decoder import HEAD_SIZE, HEADS, STATE, logits_of, make_model, make_weights
from onnx_models import load, parse, save


@pytest.mark.parametrize("fused", [False, True])
def test_a_decoder_with_a_growing_cache_decodes_512_tokens(tmp_path, fused):
    weights = make_weights()
    stream = load(make_model(weights, fused), tmp_path, state=STATE).stream()
    tokens = [3, 1, 4, 1, 5]
    logits = list(stream.step({"tokens": [tokens]})["logits"][0])
    for _ in range(512):
        tokens.append(int(logits[-1].argmax()))
        logits.append(stream.step({"tokens": [tokens[-1:]]})["logits"][0, 0])

    np.testing.assert_allclose(logits, logits_of(weights, tokens), atol=1e-4)
    assert stream.state["past_keys0"].shape == (1, HEADS, len(tokens), HEAD_SIZE)


@pytest.mark.parametrize("fused", [False, True])
def test_nothing_is_compiled_or_copied_whole_for_each_token(tmp_path, command, fused):
    pairs = [f"--state={past}={present}" for past, present in STATE.items()]
    path = save(make_model(make_weights(), fused), tmp_path)
    profile = command("bench", path, "-i", "tokens=[[1]]", *pairs, "--steps=20", "--profile", "--rows=999")
    assert f"[1,{HEADS},?,{HEAD_SIZE}]" in profile
    assert "deferred" not in profile
    assert "append" in profile and not re.search(rf"(concat|copy) .*\[1,{HEADS},\?,{HEAD_SIZE}\]", profile)


def test_the_profile_shows_a_node_that_is_compiled_for_each_shape(tmp_path, command):
    model = parse("m (float[4] x) => (y) { places = NonZero(x)  y = Squeeze(places) }")
    assert "deferred" in command("bench", save(model, tmp_path), "--steps=1", "--profile")
