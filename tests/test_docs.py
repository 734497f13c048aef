import re

import pytest

from tests.helpers import ROOT, TINY, TINY_DARCY

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page):
    return re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p)], ids=lambda page: page.name)
def test_the_python_in_the_docs_runs(lno, page):
    if "runs/darcy" in "".join(blocks(page)):
        lno("train", *TINY_DARCY, *TINY, "train.epochs=1")
    for block in blocks(page):
        exec(block, {"__name__": "docs"})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
