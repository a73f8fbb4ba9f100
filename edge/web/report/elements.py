"""A document as a tree. It becomes HTML here, or goes to the live page as JSON. Text stays text in both."""

from collections.abc import Iterable, Sequence
from html import escape
from typing import TypeAlias

import msgspec

from edge.web import STATIC

_STYLES = ("shared/base.css", "shared/report.css")
_POLICY = "default-src 'none'; style-src 'unsafe-inline'"


class Element(msgspec.Struct, frozen=True):
    """As `h` of dom.js gives it."""

    tag: str
    props: dict[str, str]
    children: list["Element | str"]


Child: TypeAlias = Element | str | None


def element(tag: str, *children: Child, **props: str) -> Element:
    """`tag` may carry classes, as in "p.soft.small". Children that are None or empty are left out."""
    name, *classes = tag.split(".")
    props |= {"class": " ".join(classes)} if classes else {}
    return Element(name, props, [child for child in children if child])


def table(headings: Sequence[str], rows: Iterable[Iterable[Child]], stacks: bool = False) -> Element:
    """One that stacks has, on a phone, a row's cells under each other. Any other scrolls sideways."""
    labels = [{"data-label": text} if stacks else {} for text in headings]

    def cells(row: Iterable[Child]) -> Iterable[Element]:
        return (element("td", cell, **label) for cell, label in zip(row, labels, strict=True))

    head = element("thead", element("tr", *(element("th", text, scope="col") for text in headings)))
    body = element("tbody", *(element("tr", *cells(row)) for row in rows))
    return element("div.scrolls", element("table.stacks" if stacks else "table", head, body), tabindex="0")


def as_html(title: str, body: Element) -> str:
    """A page that needs no other file."""
    style = "\n".join((STATIC / name).read_text(encoding="utf-8") for name in _STYLES)
    return (
        '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">\n'
        f"<title>{escape(title)}</title>\n<style>\n{style}</style>\n"
        f'<body class="report-file">\n{_markup(body)}\n</body>\n</html>\n'
    )


def _markup(node: Element | str) -> str:
    if isinstance(node, str):
        return escape(node)
    props = "".join(f' {name}="{escape(value)}"' for name, value in node.props.items())
    return f"<{node.tag}{props}>{''.join(map(_markup, node.children))}</{node.tag}>"
