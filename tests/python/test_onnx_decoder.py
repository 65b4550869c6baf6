import numpy as np
import pytest
from onnx_decoder import HEAD_SIZE, HEADS, STATE, logits_of, make_model, make_weights
from onnx_models import load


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
