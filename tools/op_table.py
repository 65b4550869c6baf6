"""Writes docs/ops.md from the op tables of the built package."""

import textwrap
from pathlib import Path

import weir

PAGE = Path(__file__).resolve().parents[1] / "docs/ops.md"
INTRODUCTION = """\
# Supported ops

`./dev docs` writes this page from the engine's own tables, which `weir.supported_ops()` returns. An op that
is not here is an error only if a requested output needs it. `weir inspect MODEL` lists those.
"""


def page() -> str:
    sections = [
        f"## {name}\n\n{len(ops)} ops.\n\n{textwrap.fill(', '.join(ops), 120)}\n"
        for name, ops in weir.supported_ops().items()
    ]
    return "\n".join([INTRODUCTION, *sections])


if __name__ == "__main__":
    PAGE.write_text(page())
