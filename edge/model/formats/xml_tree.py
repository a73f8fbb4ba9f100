"""XML with line numbers. Entities are refused where they are declared, so none is expanded or fetched."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from xml.parsers import expat

from edge.core.arrays import FloatArray
from edge.core.documents import read_bytes
from edge.model.formats import LineError, check_count
from edge.model.formats.source import MAX_MARKS, MAX_NESTING, numbers, quoted


@dataclass(slots=True)
class Element:
    tag: str
    """In lower case, as are the names of attributes."""
    attributes: dict[str, str]
    line: int
    children: list["Element"] = field(default_factory=list)
    pieces: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        return "".join(self.pieces)

    def all(self, tag: str) -> list["Element"]:
        return [child for child in self.children if child.tag == tag]

    def one(self, tag: str) -> "Element":
        if len(found := self.all(tag)) != 1:
            node = f"node {quoted(self.attributes['id'])}: " if "id" in self.attributes else ""
            raise LineError(self.line, f"{node}<{self.tag}> needs one <{tag}>, and has {len(found)}.")
        return found[0]

    def texts(self, tag: str) -> list[str]:
        return [child.text.strip() for child in self.all(tag)]

    def numbers(self) -> FloatArray:
        return numbers(self.text.split(), self.text, self.line)

    def descendants(self) -> Iterator["Element"]:
        for child in self.children:
            yield child
            yield from child.descendants()


def read_xml(path: Path, root_tag: str) -> Element:
    content = read_bytes(path)
    check_count(content, rb"<[^/]|=", MAX_MARKS, "tags and attributes")
    parser = expat.ParserCreate()
    parser.buffer_text = True
    document = Element("", {}, 1)
    opened = [document]

    def start(tag: str, attributes: dict[str, str]) -> None:
        line = parser.CurrentLineNumber
        if len(opened) > MAX_NESTING:
            raise LineError(line, f"elements are nested more than {MAX_NESTING} deep.")
        element = Element(tag.lower(), {name.lower(): value for name, value in attributes.items()}, line)
        opened[-1].children.append(element)
        opened.append(element)

    def refuse_entity(name: str, *_: object) -> None:
        raise LineError(parser.CurrentLineNumber, f'the XML entity "{name}" is not expanded. Write it out.')

    parser.specified_attributes = True  # A DTD's default would be copied into every element.
    parser.StartElementHandler = start
    parser.EndElementHandler = lambda _: opened.pop()
    parser.CharacterDataHandler = lambda text: opened[-1].pieces.append(text)
    parser.EntityDeclHandler = parser.SkippedEntityHandler = refuse_entity
    try:
        parser.Parse(content, True)
    except expat.ExpatError as error:
        inside = f" inside the <{opened[-1].tag}> of line {opened[-1].line}" if len(opened) > 1 else ""
        raise LineError(error.lineno, f"not valid XML: {expat.ErrorString(error.code)}{inside}.") from None
    except LineError:
        raise
    except (LookupError, ValueError):
        raise LineError(1, "the declared encoding cannot be read. Save the file as UTF-8.") from None
    root = document.children[0]
    if root.tag != root_tag:
        raise LineError(root.line, f"a {path.suffix} file starts with <{root_tag}>, not <{root.tag}>.")
    return root
