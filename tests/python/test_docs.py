"""The manual's examples run, and its links lead somewhere."""

import re
import runpy

import pytest


@pytest.mark.parametrize("page", ["python.md", "graphs.md", "saving.md"])
def test_a_page_runs(root, monkeypatch, capsys, page):
    monkeypatch.chdir(root)
    code = "\n".join(re.findall(r"```python\n(.*?)```", (root / "docs" / page).read_text(), re.DOTALL))
    exec(code, {})
    assert capsys.readouterr().out.splitlines() == re.findall(r"print\(.*\)  # (.*)", code)


def test_links(root):
    for page in [root / "README.md", *root.glob("docs/*.md")]:
        for target in re.findall(r"\]\((?!https:)([^)#\s]+)[)#]", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"


def test_the_table_of_ops_is_current(root):
    page = runpy.run_path(root / "tools/op_table.py")["page"]()
    assert (root / "docs/ops.md").read_text() == page, "run ./dev docs"
