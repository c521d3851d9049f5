"""Every Python example in the README and docs/ runs; a page's examples share their variables."""

import re
import runpy
import shlex
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.stem
)
def test_page_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = page.read_text(encoding="utf-8")
    namespace = {"__name__": "__main__"}
    for language, code in re.findall(r"^```(python|console)\n(.*?)^```", text, re.M | re.S):
        if language == "python":
            exec(compile(code, page.name, "exec"), namespace)
            continue
        for command in re.findall(r"^\$ lepage (.*)", code, re.M):
            monkeypatch.setattr("sys.argv", ["lepage", *shlex.split(command)])
            try:
                runpy.run_module("lepage", run_name="__main__")
            except SystemExit as end:
                assert not end.code, command
    for link in re.findall(r"\]\((?!http|#)([^)#]+)", text):
        assert (page.parent / link).exists(), link


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.stem)
def test_example_runs(script, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", [script.name])
    runpy.run_path(str(script), run_name="__main__")
    assert capsys.readouterr().out or any(tmp_path.iterdir())


def test_the_api_reference_matches_the_docstrings():
    api = runpy.run_path(str(ROOT / "docs/api.py"))
    assert api["page"]() == api["PAGE"].read_text(encoding="utf-8"), "run python docs/api.py"


def test_the_tests_named_for_the_papers_exist():
    named = re.findall(r"`(\S+\.py)::(\w+)`", (ROOT / "docs/papers.md").read_text(encoding="utf-8"))
    assert len(named) > 20
    for file, test in named:
        assert f"def {test}(" in (ROOT / "tests" / file).read_text(encoding="utf-8")
