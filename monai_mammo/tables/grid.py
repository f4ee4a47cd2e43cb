"""A table for people to read, as plain text, Markdown or LaTeX. Every cell stays text in each."""

import re
from collections.abc import Sequence
from typing import NamedTuple

LATEX = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\textasciigrave{}",
    "≤": r"$\leq$",
    "≥": r"$\geq$",
    "−": "$-$",
    # After a row's end, LaTeX would take these for options.
    "[": "{[}",
    "*": "{*}",
}
# pdfLaTeX has Greek letters only in mathematics, and stops at one in text.
GREEK = "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau phi chi psi omega"
LATEX |= {letter: f"$\\{name}$" for letter, name in zip("αβγδεζηθικλμνξπρστφχψω", GREEK.split())}
LATEX |= {"Δ": r"$\Delta$", "Σ": r"$\Sigma$", "Ω": r"$\Omega$"}


def one_line(text: str) -> str:
    """Text without line breaks or terminal controls."""
    return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)


def markdown_text(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$#@]|:(?=//)|(?<=www)\.", r"\\\g<0>", one_line(text))


def latex_text(text: str) -> str:
    escaped = one_line(text).translate(str.maketrans(LATEX))
    return re.sub(r"([-',])(?=\1)", r"\1{}", escaped)  # LaTeX would join two of these into a dash or a quote


class Grid(NamedTuple):
    """A title, a header, and rows whose first cell names them."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]

    def without_empty_columns(self) -> "Grid":
        used = [i for i in range(len(self.header)) if any(row[i] for row in self.rows)]
        return Grid(self.title, [self.header[i] for i in used], [[row[i] for i in used] for row in self.rows])

    def text(self) -> str:
        lines = [list(map(one_line, row)) for row in (self.header, *self.rows)]
        widths = [max(map(len, column)) for column in zip(*lines)]
        padded = ("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
        return "\n  ".join([one_line(self.title), *padded])

    def markdown(self) -> str:
        header, *rows = (f"| {' | '.join(map(markdown_text, row))} |" for row in (self.header, *self.rows))
        return "\n".join([f"**{markdown_text(self.title)}**", "", header, "|---" * len(self.header) + "|", *rows])

    def latex(self) -> str:
        header, *rows = (" & ".join(map(latex_text, row)) + r" \\" for row in (self.header, *self.rows))
        start = [r"\begin{table}", rf"\caption{{{latex_text(self.title)}}}"]
        body = [rf"\begin{{tabular}}{{{'l' * len(self.header)}}}", r"\hline", header, r"\hline", *rows, r"\hline"]
        return "\n".join([*start, *body, r"\end{tabular}", r"\end{table}"])


class Printable:
    """What prints and exports as tables with some sentences under them."""

    def grids(self) -> list[Grid]:
        raise NotImplementedError

    def remarks(self) -> list[str]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return "\n\n".join([*(grid.text() for grid in self.grids()), "\n".join(map(one_line, self.remarks()))])

    def to_markdown(self) -> str:
        """The tables as Markdown."""
        remarks = "\n".join(f"- {markdown_text(remark)}" for remark in self.remarks())
        return "\n\n".join([*(grid.markdown() for grid in self.grids()), remarks]) + "\n"

    def to_latex(self) -> str:
        """The tables as LaTeX that needs no package."""
        return "\n\n".join([*(grid.latex() for grid in self.grids()), *map(latex_text, self.remarks())]) + "\n"
