"""The signatures in Weir's op tables are TensorFlow's own, so no attribute of a known op goes unread."""

import re
from pathlib import Path

import pytest
from tf_harness import op_def_registry

import weir

SOURCES = Path(__file__).parents[2] / "src/formats/tensorflow/ops"
#: The literals of one table row, joined.
TEXT = re.sub(r'"\s*\n\s*"', "", "".join(path.read_text() for path in SOURCES.glob("*.cpp")))
SIGNATURES = {
    name: parts for name, *parts in re.findall(r'"(\w+)\(([^"]*?)\) -> \(([^"]*?)\)(?: \{([^"]*)\})?"', TEXT)
}


@pytest.mark.parametrize("op", weir.supported_ops()["TensorFlow"])
def test_names_are_those_of_the_registry(op):
    definition = op_def_registry.get(op)
    expected = [
        [item.name for item in items]
        for items in (definition.input_arg, definition.output_arg, definition.attr)
    ]
    assert [re.findall(r"(?:^|, )(\w+): ", part) for part in SIGNATURES[op]] == expected
