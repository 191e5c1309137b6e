"""The manual and the examples are run as they are written."""

import doctest
import re
import runpy
import shlex
from importlib import import_module
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import rbm_pgm as rp

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    plt.close("all")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_runs_and_its_links_lead_somewhere(page, command):
    text, names = page.read_text(encoding="utf-8"), {}
    for language, code in BLOCK.findall(text):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
        for line in re.findall(r"^rbm-pgm (.*)", code, re.MULTILINE):
            assert command(*shlex.split(line))[0] == 0, line
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("name", ["cd_bias_grows", "four_methods", "inpaint_digit"])
def test_an_example_draws_its_picture(name):
    runpy.run_path(str(ROOT / "examples" / f"{name}.py"))
    assert plt.imread(f"{name}.png").std() > 0


def test_the_first_example_checks_out():
    with pytest.raises(SystemExit) as ended:
        runpy.run_path(str(ROOT / "examples/convert_query_crosscheck.py"))
    assert ended.value.code == 0


@pytest.mark.parametrize("module", ["core.model", "inference.posterior", "learning.expected"])
def test_docstring_examples(module):
    failed, attempted = doctest.testmod(import_module(f"rbm_pgm.{module}"))
    assert failed == 0 < attempted


def test_every_public_name_is_documented_and_seen_by_type_checkers():
    reference = (ROOT / "docs/api.md").read_text(encoding="utf-8")
    source = Path(rp.__file__).read_text(encoding="utf-8")
    for name in rp.__all__:
        assert getattr(rp, name).__doc__
        assert re.search(rf"`{name}[`(]", reference), name
        assert f"{name} as {name}" in source
