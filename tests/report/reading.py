"""A page read back as a reader sees it."""

import html
import re

from monai_mammo.report.page import render
from tests.report.cases import scored


def text(markup):
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", markup)).split())


class Page:
    def __init__(self, result):
        self.result, self.html = result, render(result)
        self.text = text(self.html.partition("<body>")[2])
        self.methods = [text(each) for each in re.findall('<p class="methods">(.*?)</p>', self.html, re.S)]
        self.figures = dict(re.findall("<figure>\\s*<h4>(.*?)</h4>(.*?)</figure>", self.html, re.S))

    @classmethod
    def of(cls, cases, protocol=None, **options):
        return cls(scored(cases, protocol, **options))

    def table(self, title):
        """The rows, header first, of the first table whose caption begins so."""
        tables = re.findall("<caption>(.*?)</caption>(.*?)</table>", self.html, re.S)
        body = next(body for caption, body in tables if text(caption).startswith(title))
        rows = re.findall("<tr>(.*?)</tr>", body, re.S)
        return [[text(cell) for cell in re.findall("<t[hd][^>]*>(.*?)</t[hd]>", row, re.S)] for row in rows]
