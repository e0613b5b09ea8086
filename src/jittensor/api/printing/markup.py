"""The HTML that the displays of tensors, modules and the tape share.

Styles are inline and pictures are `data:` images, since Jupyter removes all else from a notebook that is not trusted.
Text takes the page's colour and backgrounds are translucent, so one display serves light and dark themes.
"""

from __future__ import annotations

import html

MONOSPACE = "font-family:Menlo,Consolas,monospace"
TINT = "rgba(128,128,128,0.16)"
BLUE, ORANGE = (47, 129, 247), (240, 128, 24)


def clipped(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def escaped(text: object, most: int = 200) -> str:
    """Anything as one line of text."""
    line = "".join([each if each.isprintable() else " " for each in clipped(str(text), most)])
    return html.escape(line)


def faint(markup: str) -> str:
    return f'<span style="opacity:0.7">{markup}</span>'


def chip(text: object) -> str:
    style = f"background-color:{TINT};border-radius:4px;padding:1px 6px;white-space:nowrap"
    return f'<span style="{style}">{escaped(text)}</span>'


def heading(title: str, *facts: object) -> str:
    return f'<div style="line-height:1.9"><b>{escaped(title)}</b> {" ".join(map(chip, facts))}</div>'


def remark(text: str) -> str:
    return f"<div>{faint(escaped(text, 400))}</div>"


def card(*blocks: str) -> str:
    # The classes keep MathJax 2 and 3 from reading formulas into users' text.
    return f'<div class="tex2jax_ignore mathjax_ignore" style="font-size:13px;line-height:1.5">{"".join(blocks)}</div>'


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def bytes_text(count: float) -> str:
    units = ["B", "kB", "MB", "GB", "TB", "PB", "EB"]
    while count >= 999.5 and len(units) > 1:
        count, units = count / 1000, units[1:]
    return f"{count:.3g} {units[0]}"
