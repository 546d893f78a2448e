"""The text of a Word document, as it reads with its tracked changes accepted."""

import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element

from retrellis.errors import FormatError
from retrellis.formats.xml_tree import parse_xml

MAX_UNPACKED_BYTES = 50_000_000  # of the document's XML; pictures are never unpacked
_OLD_OR_ENCRYPTED = b"\xd0\xcf\x11\xe0"
_CHARACTERS = {"tab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-", "softHyphen": "\u00ad"}
# Tracked deletions, text boxes, the readings above Japanese words, and a paragraph's tab stops.
_NOT_TEXT = {"del", "moveFrom", "drawing", "pict", "AlternateContent", "rt", "pPr"}


def read_docx(path: Path) -> str:
    """Give each paragraph a line, and each row of a table a line with tabs between its cells."""
    try:
        with zipfile.ZipFile(path) as archive:
            relations = parse_xml(_unpack(archive, "_rels/.rels", path), path)
            targets = {one.get("Type", "").rpartition("/")[2]: one for one in relations}
            name = targets["officeDocument"].attrib["Target"].lstrip("/")
            root = parse_xml(_unpack(archive, name, path), path)
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, RuntimeError, ValueError):
        problem = "it is damaged, or is not a Word document"
        with path.open("rb") as stream:
            if stream.read(len(_OLD_OR_ENCRYPTED)) == _OLD_OR_ENCRYPTED:
                problem = "it has a password, or is an old .doc; save it as a plain .docx"
        raise FormatError(path, None, problem) from None
    for element in root.iter():  # Word's strict and transitional formats differ in namespaces
        element.tag = element.tag.rpartition("}")[2]
    if root.tag != "document":
        raise FormatError(path, None, "it is an Office file, but not a Word document")
    try:
        return "".join(_texts(root))
    except RecursionError:
        raise FormatError(path, None, "its XML is nested too deeply") from None


def _unpack(archive: zipfile.ZipFile, name: str, path: Path) -> bytes:
    with archive.open(name) as stream:
        data = stream.read(MAX_UNPACKED_BYTES + 1)
    if len(data) > MAX_UNPACKED_BYTES:
        raise FormatError(
            path, None, f"unpacked, it is over the limit of {MAX_UNPACKED_BYTES} bytes"
        )
    return data


def _texts(parent: Element) -> Iterator[str]:
    for element in parent:
        if element.tag in _NOT_TEXT or _is_hidden(element):
            continue
        if element.tag == "t":
            yield element.text or ""
        elif element.tag in _CHARACTERS:
            yield _CHARACTERS[element.tag]
        elif element.tag == "tr":
            yield "".join(_texts(element)).removesuffix("\t") + "\n"
        elif element.tag == "tc":
            cell = "".join(_texts(element)).strip()
            yield cell.replace("\n", " ") + "\t"
        else:
            yield from _texts(element)
            if element.tag == "p" and element.find("pPr/rPr/del") is None:
                yield "\n"


def _is_hidden(element: Element) -> bool:
    """Tell whether this is a deleted row of a table, or a run of text that Word does not show."""
    if element.tag == "tr":
        return element.find("trPr/del") is not None
    vanish = element.find("rPr/vanish") if element.tag == "r" else None
    return vanish is not None and {"0", "false", "off"}.isdisjoint(vanish.attrib.values())
