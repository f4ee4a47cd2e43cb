import re
from pathlib import Path

import pytest

from tests import snippets

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


@pytest.mark.parametrize("page", [page for page in PAGES if snippets.snippets(page)], ids=lambda page: page.name)
def test_snippets_run_and_print_what_the_page_shows(page, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    snippets.run(page)
    printed = capfd.readouterr().out
    for mark, _, text in snippets.BLOCK.findall(page.read_text("utf-8")):
        for line in text.splitlines() if mark == "printed" else ():
            assert line in printed or line.strip() == "..."


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
