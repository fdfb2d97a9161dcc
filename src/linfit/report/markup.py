"""A document as Markdown, LaTeX or HTML, in which users' text stays text."""

import base64
import re
import unicodedata
from collections.abc import Iterator, Sequence
from html import escape

from linfit.report.document import ABSENT, Document, Facts, Paragraph, Table, printable

_GREEK = {
    letter: unicodedata.name(letter).split()[-1].replace("LAMDA", "LAMBDA")
    for letter in "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ"
}
_OPERATORS = (
    "leq geq neq approx sim equiv infty cdot dagger ddagger leftarrow rightarrow uparrow downarrow surd sum partial in"
)
_SYMBOLS = {
    **{letter: "\\" + (name.lower() if letter.islower() else name.title()) for letter, name in _GREEK.items()},
    **dict(zip("οΑΒΕΖΗΙΚΜΝΟΡΤΧ", "oABEZHIKMNOPTX", strict=True)),
    **{mark: f"\\{name}" for mark, name in zip("≤≥≠≈∼≡∞·†‡←→↑↓√∑∂∈", _OPERATORS.split(), strict=True)},
    **{mark: f"_{{{plain}}}" for mark, plain in zip("₀₁₂₃₄₅₆₇₈₉₊₋ᵢⱼ", "0123456789+-ij", strict=True)},
    **{mark: f"^{{{plain}}}" for mark, plain in zip("⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻ⁿᵀᵖ", "0123456789+-nTp", strict=True)},
    "−": "-",
    "′": "'",
    "ς": r"\varsigma",
    "∆": r"\Delta",
    "\u2126": r"\Omega",
}
# What pdfLaTeX lacks under the T1 encoding: all but Latin letters and common signs.
_FOREIGN = re.compile(
    r"[^\x00-\xff\u0100-\u0125\u0128-\u0137\u0139-\u013e\u0141-\u0148\u014a-\u0165\u0168-\u017e–—‘’“”„…•€‰™]"
)
_PAGE_ROWS = 36
_LONGEST_LABEL = 32  # characters, beyond which a label wraps
_SIZES = {"": 66, r"\small": 76, r"\footnotesize": 90}  # with the characters that then fit across a page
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
        "\u0302": r"\llap{\^{}}",
        **{mark: f"${symbol}$" for mark, symbol in _SYMBOLS.items()},
        ABSENT: "--",
    }
)
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #1c2128; background: white; max-width: 68em; margin: 2em auto;
  padding: 0 1em }
h1 { font-size: 1.5em } h3 { font-size: 1.2em; margin: 1.6em 0 .4em; color: #0b5c8a }
p { max-width: 52em } small { color: #59636e }
table { border-collapse: collapse; margin: 1.1em 0; display: block; overflow-x: auto;
  font-variant-numeric: tabular-nums }
caption { font-weight: 600; padding-bottom: .3em; white-space: nowrap }
th, td { padding: .15em .7em; white-space: nowrap } thead th { border-bottom: 1.5px solid #59636e }
tbody tr:nth-child(even) { background: #f4f6f8 }
img { max-width: 100% } pre { background: #f4f6f8; padding: .7em; white-space: pre-wrap; overflow-wrap: anywhere }
"""
_TAGS = {  # by the style that a terminal would use
    "bold cyan": "<h3>{}</h3>",
    "bold red": '<p style="color: #c62828"><strong>{}</strong></p>',
    "bold": "<p><strong>{}</strong></p>",
    "yellow": '<p style="color: #9a6700">{}</p>',
    "dim": "<p><small>{}</small></p>",
}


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
        first, *rest = _tabulars(table)
        blocks += [title + first, *rest]
    return "\n\\medskip\n".join(blocks)


def markdown_head(table: Table) -> str:
    rule = [":--" if place < table.labels else "--:" for place in range(len(table.header))]
    return markdown_rows([table.header]) + f"| {' | '.join(rule)} |\n"


def markdown_rows(rows: Sequence[Sequence[str]]) -> str:
    return "".join(f"| {' | '.join(map(_markdown, row))} |\n" for row in rows)


def _tabulars(table: Table) -> Iterator[str]:
    """A tabular cannot break, so a table that is too long or too wide for a page becomes several."""
    columns = list(zip(table.header, *table.rows, strict=True))
    lengths = [max(len(cell) + 4 * bool(re.search(r"\de[-+]\d", cell)) for cell in column) for column in columns]
    widths = [2 + min(length, _LONGEST_LABEL) for length in lengths]
    size = next((size for size, room in _SIZES.items() if sum(widths) <= room), list(_SIZES)[-1])
    repeated = list(range(min(table.labels, 1)))
    bands = [list(repeated)]
    for place in range(len(repeated), len(columns)):
        if len(bands[-1]) > len(repeated) and sum(widths[each] for each in [*bands[-1], place]) > _SIZES[size]:
            bands.append(list(repeated))
        bands[-1].append(place)
    kinds = [
        f"p{{{_LONGEST_LABEL // 2}em}}" if length > _LONGEST_LABEL else "l" if place < table.labels else "r"
        for place, length in enumerate(lengths)
    ]
    for band in bands:
        alignment = "".join(kinds[place] for place in band)
        head = f"\\begin{{tabular}}{{{alignment}}}\n\\hline\n{_latex_row(table.header, band)}\\hline\n"
        for page in _pages(table, band):
            body = "".join("\\hline\n" * (row in table.rules) + _latex_row(table.rows[row], band) for row in page)
            tabular = f"{head}{body}\\hline\n\\end{{tabular}}"
            yield (
                f"\\noindent{{{size}\\setlength{{\\tabcolsep}}{{4pt}}{tabular}}}\n"
                if size
                else f"\\noindent{tabular}\n"
            )


def _pages(table: Table, band: list[int]) -> list[list[int]]:
    """The rows on each page. One with no label, such as a standard error, stays with the row above it."""
    pages: list[list[int]] = [[]]
    lines = 0
    for number, row in enumerate(table.rows):
        height = 1 + max(len(row[place]) - 1 for place in band) // _LONGEST_LABEL
        if pages[-1] and lines + height > _PAGE_ROWS + (not row[0]):
            pages.append([])
            lines = 0
        pages[-1].append(number)
        lines += max(height, 1)
    return pages


def _latex_row(row: Sequence[str], band: list[int]) -> str:
    return " & ".join(_latex(row[place], len(row[place]) > _LONGEST_LABEL) for place in band) + " \\\\\n"


def _as_table(block: Table | Facts) -> Table:
    return block if isinstance(block, Table) else Table(block.title, ["Figure", "Value"], block.pairs)


def _markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|#&$~^@]", r"\\\g<0>", printable(text))


def _latex(text: str, wrapped: bool = False) -> str:
    if number := re.fullmatch(r"(\(?)(-?[\d.]+)(?:e([-+]\d+))?(\)?)(\*{0,3}†?)", text):
        power = f" \\times 10^{{{int(number[3])}}}" if number[3] else ""
        marks = "$^{" + number[5].replace("†", r"\dagger") + "}$" if number[5] else ""
        return f"{number[1]}${number[2]}{power}${number[4]}{marks}"
    text = re.sub(r"-(?=-)", "-\0", printable(text))
    if wrapped:
        text = re.sub(r"[:_.\]]|[^\W_]{16}", lambda found: found[0] + "\1", text)
    escaped = text.translate(_LATEX).replace("\0", "{}").replace("\1", r"\allowbreak{}")
    return _FOREIGN.sub(_by_engine, escaped)


def _by_engine(found: re.Match[str]) -> str:
    """The character itself under XeLaTeX and LuaLaTeX, and otherwise its number."""
    return rf"\ifdefined\Umathchar {found[0]}\else{{[}}U+{ord(found[0]):04X}{{]}}\fi{{}}"


def fragment(document: Document) -> str:
    """It needs no style sheet, so a notebook can show it."""
    return "\n".join(map(_block, document)) + "\n"


def page(title: str, document: Document, picture: bytes | None, command: str, versions: str) -> str:
    """The picture is SVG. As an image it can run nothing, and the page's policy lets nothing be fetched."""
    image = ""
    if picture is not None:
        image = f'<img alt="Plots" src="data:image/svg+xml;base64,{base64.b64encode(picture).decode()}">'
    return f"""<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{escape(printable(title))}</title>
<style>{_STYLE}</style>
</head>
<body>
<h1>{_text(title)}</h1>
<pre>{_text(command)}</pre>
{image}
{fragment(document)}<p><small>{_text(versions)}</small></p>
</body>
</html>
"""


def _block(block: Table | Facts | Paragraph) -> str:
    if isinstance(block, Paragraph):
        return _TAGS.get(block.style, "<p>{}</p>").format(_text(block.text))
    caption = f'<caption style="text-align: left">{_text(block.title)}</caption>' if block.title else ""
    if isinstance(block, Facts):
        head = ""
        body = "".join(_row("td", pair, labels=2) for pair in block.pairs)
    else:
        head = f"<thead>{_row('th', block.header, block.labels)}</thead>"
        body = "".join(_row("td", row, block.labels) for row in block.rows)
    return f"<table>{caption}{head}<tbody>\n{body}</tbody></table>"


def _row(tag: str, cells: Sequence[str], labels: int) -> str:
    written = (
        f'<{tag} style="text-align: {"left" if place < labels else "right"}">{_text(cell)}</{tag}>'
        for place, cell in enumerate(cells)
    )
    return f"<tr>{''.join(written)}</tr>\n"


def _text(text: str) -> str:
    """A notebook would typeset whatever stands between two dollar signs of one element."""
    return escape(printable(text)).replace("$", "<span>$</span>")
