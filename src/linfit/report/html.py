"""A document as HTML, in which users' text stays text: as a fragment, or as a page that needs no other file."""

import base64
from collections.abc import Sequence
from html import escape

from linfit.report.document import Document, Facts, Paragraph, Table, printable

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
