"""MkDocs hooks that let one set of pages serve both GitHub and the site."""

import re
from pathlib import Path

from latex2mathml.converter import convert
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

ROOT = Path(__file__).parents[1]
_LINK_OUT_OF_DOCS = re.compile(r"\]\(\.\./([^)#\s]+)")
_LINK_INTO_DOCS = re.compile(r"\]\((\.\./)?docs/")
_FORMULA = re.compile(r"^```math\n(.*?)^```", re.MULTILINE | re.DOTALL)
_INLINE_FORMULA = re.compile(r"\$`([^`]+)`\$")
_TABLE_ROW = re.compile(r"^\|.*", re.MULTILINE)
_CODE = re.compile(r"`[^`]+`")


def on_files(files: Files, config: MkDocsConfig) -> Files:
    """Add the repository's files that the pages link to, such as the changelog."""
    names = set()
    for page in files.documentation_pages():
        names.update(_LINK_OUT_OF_DOCS.findall(page.content_string))
    for name in sorted(names):
        files.append(File.generated(config, name, abs_src_path=str(ROOT / name)))
    return files


def on_page_markdown(markdown: str, page: Page, **_: object) -> str:
    """Point links at the site's flat tree, and turn GitHub's formulas into MathML."""
    if page.file.generated_by:
        markdown = _LINK_INTO_DOCS.sub(r"](\1", markdown)
    else:
        markdown = _LINK_OUT_OF_DOCS.sub(r"](\1", markdown)
    # GitHub needs a bar in a table's code to be escaped, but MkDocs would show the backslash.
    markdown = _TABLE_ROW.sub(lambda row: _CODE.sub(_unescape_bars, row[0]), markdown)
    markdown = _FORMULA.sub(lambda match: convert(match[1].strip(), display="block"), markdown)
    return _INLINE_FORMULA.sub(lambda match: convert(match[1]), markdown)


def _unescape_bars(code: re.Match[str]) -> str:
    return code[0].replace("\\|", "|")
