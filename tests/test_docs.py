import inspect
import re
from operator import attrgetter

import pytest

import lno_plugin
from lno_plugin.tasks import Task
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
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / (file or page.name)
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings], file


def signature_of(name):
    """Without annotations, and without the fields that a task fills in itself."""
    public = attrgetter(name)(lno_plugin)
    parameters = inspect.signature(public).parameters
    is_task = inspect.isclass(public) and issubclass(public, Task)
    shown = public().options if is_task else parameters.keys() - {"self"}
    bare = [p.replace(annotation=p.empty) for p in parameters.values() if p.name in shown]
    if is_task:
        bare = [p.replace(default=shown[p.name]) for p in bare]
    return f"{name}{inspect.Signature(bare)}"


def test_the_reference_has_every_public_name_with_its_signature():
    page = (ROOT / "docs/api.md").read_text()
    names = re.findall(r"### `(.*)`", page)
    assert {name.partition(".")[0] for name in names} == set(lno_plugin.__all__)
    assert all(inspect.getdoc(attrgetter(name)(lno_plugin)) for name in names)
    written = [" ".join(block.split()) for block in re.findall(r"```text\n(.*?)```", page, re.S)]
    assert written == [signature_of(name) for name in names if name != "Run"]
