"""The manual's examples run, and its links lead somewhere."""

import re


def test_the_python_page_runs(root, monkeypatch, capsys):
    monkeypatch.chdir(root)
    code = "\n".join(re.findall(r"```python\n(.*?)```", (root / "docs/python.md").read_text(), re.DOTALL))
    exec(code, {})
    assert capsys.readouterr().out.splitlines() == re.findall(r"print\(.*\)  # (.*)", code)


def test_links(root):
    for page in [root / "README.md", *root.glob("docs/*.md")]:
        for target in re.findall(r"\]\((?!https:)([^)#\s]+)[)#]", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
