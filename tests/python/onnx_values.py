"""Compares Weir's results with ONNX's tensors, strings and sequences."""


def assert_same_values(got, want, assert_numbers_match):
    if isinstance(want, list):
        for got_item, want_item in zip(got, want, strict=True):
            assert_same_values(got_item, want_item, assert_numbers_match)
        return
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    if want.dtype == object:
        assert [text.decode() for text in got.flat] == list(want.flat)
    else:
        assert_numbers_match(got, want)
