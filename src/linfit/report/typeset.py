"""A document as Markdown or LaTeX, in which users' text stays text."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import pairwise

from linfit.report.document import ABSENT, Document, Facts, Paragraph, Table, printable

_LATEX = str.maketrans(
    {
        **{mark: f"\\{mark}" for mark in "&%$#_{}"},
        **{mark: f"{{{mark}}}" for mark in "[]*"},  # \\ and \midrule would take them as arguments
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        '"': r"\textquotedbl{}",
        "`": r"\textasciigrave{}",
        "²": r"\textsuperscript{2}",
        "†": r"$\dagger$",
        "χ": r"$\chi$",
        "·": r"$\cdot$",
        "−": "$-$",
        "←": r"$\leftarrow$",
        "√": r"$\surd$",
        "\u0302": r"\llap{\^{}}",
        **{letter: f"$\\{unicodedata.name(letter).split()[-1].lower()}$" for letter in "αβγδεηθκμπρστ"},
        "Σ": r"$\Sigma$",
        **{mark: f"$_{{{plain}}}$" for mark, plain in zip("₁₂₋ᵢⱼ", "12-ij", strict=True)},
        **{mark: f"$^{{{plain}}}$" for mark, plain in zip("ᵀ⁻", "T-", strict=True)},
        ABSENT: "--",
    }
)


def markdown(document: Document) -> str:
    blocks = []
    for block in document:
        if isinstance(block, Paragraph):
            blocks.append(re.sub(r"^(\d*)([-+.)=])", r"\1\\\2", _markdown(block.text)))
            continue
        table = _as_table(block)
        blocks += [f"**{_markdown(table.title)}**"] if table.title else []
        blocks.append(markdown_head(table) + markdown_rows(table.rows).rstrip("\n"))
    return "\n\n".join(blocks) + "\n"


def latex(document: Document) -> str:
    blocks = []
    for block in document:
        if isinstance(block, Paragraph):
            blocks.append(f"\\noindent {_latex(block.text)}\n")
            continue
        table = _as_table(block)
        title = f"\\noindent\\textbf{{{_latex(table.title)}}}\\par\\nopagebreak\n" if table.title else ""
        parts = [table.rows[start:end] for start, end in pairwise([0, *table.rules, len(table.rows)])]
        blocks.append(title + latex_head(table) + "\\hline\n".join(map(latex_rows, parts)) + LATEX_FOOT)
    return "\n\\medskip\n".join(blocks)


def markdown_head(table: Table) -> str:
    rule = [":--" if place < table.labels else "--:" for place in range(len(table.header))]
    return markdown_rows([table.header]) + f"| {' | '.join(rule)} |\n"


def markdown_rows(rows: Sequence[Sequence[str]]) -> str:
    return "".join(f"| {' | '.join(map(_markdown, row))} |\n" for row in rows)


def latex_head(table: Table) -> str:
    columns = "l" * table.labels + "r" * (len(table.header) - table.labels)
    return f"\\noindent\\begin{{tabular}}{{{columns}}}\n\\hline\n{latex_rows([table.header])}\\hline\n"


def latex_rows(rows: Sequence[Sequence[str]]) -> str:
    return "".join(" & ".join(map(_latex, row)) + " \\\\\n" for row in rows)


LATEX_FOOT = "\\hline\n\\end{tabular}\n"


def _as_table(block: Table | Facts) -> Table:
    return block if isinstance(block, Table) else Table(block.title, ["Figure", "Value"], block.pairs)


def _markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|#&$~^@]", r"\\\g<0>", printable(text))


def _latex(text: str) -> str:
    escaped = re.sub(r"-(?=-)", "-\0", printable(text)).translate(_LATEX).replace("\0", "{}")
    if number := re.fullmatch(r"(\(?)(-?[\d.]+)(?:e([-+]\d+))?(\)?)(\*{0,3}†?)", text):
        power = f" \\times 10^{{{int(number[3])}}}" if number[3] else ""
        marks = "$^{" + number[5].replace("†", r"\dagger") + "}$" if number[5] else ""
        return f"{number[1]}${number[2]}{power}${number[4]}{marks}"
    return escaped
