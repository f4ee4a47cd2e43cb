import html
import json
import re

import pytest

from monai_mammo.report.page import render
from tests.report.browser import CHROMIUM, chromium
from tests.report.cases import IDS, LABELS, LESIONS, MASKS, scored, synthetic

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not on the PATH")

WIDTHS = (360, 768, 1280)
MARKUP = "<img src=x onerror=document.title='ran'></td></table>$x^$&amp;" + "W" * 80
# The report has no scripts, so a page around it does the measuring.
MEASURE = """<script>onload = () => document.body.textContent = JSON.stringify(
  [...document.querySelectorAll("iframe")].map(({contentDocument: page, contentWindow: view}) => {
    const all = (selector) => [...page.querySelectorAll(selector)];
    all("details").forEach((each) => each.open = true);
    return {
      overflowing: all("html, .table").filter((each) => each.scrollWidth > each.clientWidth + 1)
        .map((each) => each.textContent.slice(0, 50)),
      curves: all("figure svg").map((each) => each.getBoundingClientRect().width),
      smallest: Math.min(...all("td, th, li, p").map((each) => parseFloat(view.getComputedStyle(each).fontSize))),
      requests: view.performance.getEntriesByType("resource").length,
      foreign: all("img, script").length,
      title: page.title,
      text: page.body.innerText,
    };
  }))</script>"""


@pytest.fixture(scope="module")
def seen():
    """What Chromium made of a full page and of one full of markup, by page and width."""
    cases = synthetic(*IDS, *LABELS, *MASKS, *LESIONS, "density")
    full = scored(cases, ["yaqub2023", "sanghvi2026", "screening"], by="density")
    odd = synthetic(*LABELS)
    odd |= {"image_id": [f"{MARKUP}{i}" for i in range(240)], MARKUP: [MARKUP, "b"] * 120}
    marked = scored(odd, "sanghvi2026", by=MARKUP)
    marked.notes.append(MARKUP)
    pages = {"full": html.escape(render(full)), "markup": html.escape(render(marked))}
    keys = [(name, width) for name in pages for width in WIDTHS]
    frames = "".join(f'<iframe width="{width}" srcdoc="{pages[name]}"></iframe>' for name, width in keys)
    dom = chromium(f'<meta charset="utf-8">{MEASURE}{frames}', "--dump-dom", "--hide-scrollbars")
    return dict(zip(keys, json.loads(html.unescape(re.search("<body>(.*)</body>", dom, re.S)[1])), strict=True))


@pytest.mark.parametrize("width", WIDTHS)
@pytest.mark.parametrize("name", ["full", "markup"])
def test_the_page_fits_and_can_be_read(seen, name, width):
    page = seen[name, width]
    assert page["overflowing"] == []
    assert page["smallest"] >= 10
    assert len(page["curves"]) == (7 if name == "full" else 3)
    assert min(page["curves"]) > 100
    assert page["requests"] == 0


def test_markup_shows_as_text(seen):
    page = seen["markup", 1280]
    assert (page["foreign"], page["title"]) == (0, "Mammography evaluation report")
    assert f"Note: {MARKUP}" in page["text"]
    assert f"F1 by {MARKUP}" in page["text"]
    assert re.search(rf"^{re.escape(MARKUP)}\d+\t", page["text"], re.M)
