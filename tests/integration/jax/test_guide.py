"""The examples of docs/jax.md, which the ordinary tests lack the libraries for."""

from pathlib import Path

from test_docs import BLOCK, ROOT


def test_examples(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, file, text in BLOCK.findall((ROOT / "docs/jax.md").read_text(encoding="utf-8")):
        if file:
            Path(file).write_text(text, encoding="utf-8")
        elif language == "py":
            exec(compile(text, "jax.md", "exec"), names)  # noqa: S102
    assert {"state", "info", "by_name"} <= names.keys()
