"""Every relative link in the Markdown files leads to a file, and to a heading in it."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
DOCS = ROOT / "docs"
# Build folders hold copies of the manual, and other projects' pages.
PAGES = sorted([*ROOT.glob("*.md"), *DOCS.rglob("*.md"), *(ROOT / "tests").rglob("*.md")])


def prose_of(page):
    return re.sub(r"^ *```.*?^ *```", "", page.read_text(), flags=re.M | re.S)


def anchors_in(page):
    """Return the anchors that GitHub gives to the page's headings."""
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links_in(page):
    """Yield the file and the anchor, which may be empty, of each relative link."""
    for link in re.findall(r"\]\(([^)\s]+)\)", prose_of(page)):
        if not re.match(r"\w+:", link):
            path, _, anchor = link.partition("#")
            yield (page.parent / path).resolve() if path else page, anchor


def broken_links_in(page):
    return [
        (file, anchor)
        for file, anchor in links_in(page)
        if not file.exists() or (anchor and anchor not in anchors_in(file))
    ]


def test_a_missing_file_or_heading_is_noticed(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# A `rule`'s name\n"
        "```sh\n# comment\n```\n"
        "[a](#a-rules-name) [b](page.md#comment) [c](gone.md) [d](https://example.org/gone.md)\n"
    )
    assert broken_links_in(page) == [(page, "comment"), (tmp_path / "gone.md", "")]


def test_every_link_resolves():
    broken = [
        f"{page.relative_to(ROOT)}: {file}#{anchor}"
        for page in PAGES
        for file, anchor in broken_links_in(page)
    ]
    assert not broken, "\n".join(broken)


def test_every_page_is_in_the_index_of_the_manual_or_of_its_folder():
    listed = {file for index in DOCS.rglob("README.md") for file, _ in links_in(index)}
    assert set(DOCS.rglob("*.md")) - listed - {DOCS / "README.md"} == set()
