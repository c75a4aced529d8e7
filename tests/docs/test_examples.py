"""The manual's examples run, and its links lead somewhere."""

import re
import runpy

import pytest

from support.processes import TESTS, run_python

ROOT = TESTS.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(r"^```python( no-run)?\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def blocks(page, *, run):
    return [code for skipped, code in FENCE.findall(page.read_text()) if run != bool(skipped)]


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, run=True)], ids=lambda p: p.name)
def test_a_page_runs_from_top_to_bottom(page, tmp_path):
    script = "\n".join([*blocks(page, run=True), "print('reached the end')"])
    assert run_python(script, cwd=tmp_path).endswith("reached the end\n")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_block_that_does_not_run_says_why(page):
    for code in blocks(page, run=False):
        assert code.startswith("#"), code
        compile(code, page.name, "exec")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    prose = re.sub(r"```.*?```|`.*?`", "", page.read_text(), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)$", target.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w\- ]", "", h.lower()).replace(" ", "-") for h in headings
            ]


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def test_the_api_reference_is_up_to_date():
    built = runpy.run_path(str(ROOT / "docs/build_api.py"))["build"]()
    assert built == (ROOT / "docs/api.md").read_text(), "run python docs/build_api.py"
