"""Every TensorFlow op that Weir lists is compared with TensorFlow somewhere in this folder."""

import pytest
from tf_harness import exercised_ops

import weir


def test_every_supported_op_is_exercised(request):
    collected = {item.path for item in request.session.items}
    if request.config.option.keyword or not collected >= set(request.path.parent.glob("test_tf_*.py")):
        pytest.skip("only part of the suite ran")
    assert sorted(set(weir.supported_ops()["TensorFlow"]) - exercised_ops) == []
