"""The manual keeps up with the code."""

import re
import runpy
from pathlib import Path

import nbclient
import nbformat
import pytest

ROOT = Path(__file__).parent.parent
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("scenemem/weights/*.md")]


def test_the_reference_is_what_the_source_gives():
    reference = runpy.run_path(ROOT / "docs" / "reference.py")
    assert reference["PAGE"].read_text("utf-8") == reference["page"](), "run docs/reference.py"


@pytest.mark.parametrize("page", PAGES, ids=lambda path: str(path.relative_to(ROOT)))
def test_links_lead_to_files_and_headings_that_exist(page):
    prose = re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_the_notebook_draws_its_pictures_and_gets_back_to_its_start():
    notebook = nbclient.execute(nbformat.read(ROOT / "examples" / "tour.ipynb", 4), timeout=600)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert sum("image/png" in output.get("data", {}) for output in outputs) == 2
    status, distance, *_ = outputs[-1].text.split()
    assert status == "ARRIVED"
    assert float(distance) < 0.5
