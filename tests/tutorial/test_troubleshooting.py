"""Readers search docs/troubleshooting.md for a message, so it must quote today's wording."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FOLDERS_WITH_MESSAGES = ["analyzer", "cli", "collector", "compare", "importers", "outline", "trace"]


def text_of_the_sources():
    files = [
        file
        for folder in FOLDERS_WITH_MESSAGES
        for file in (ROOT / folder).rglob("*")
        if file.suffix in {".cpp", ".h", ".py"}
    ]
    text = "\n".join(file.read_text() for file in files)
    # A long message is written as several literals, each on its own line.
    return re.sub(r'"\n\s*f?"', "", text).lower()


def test_each_quoted_message_is_in_the_sources():
    page = (ROOT / "docs" / "troubleshooting.md").read_text()
    cells = re.findall(r"^\| (`.*?`) \|", page, re.MULTILINE)
    messages = [message for cell in cells for message in re.findall(r"`(.*?)`", cell)]
    assert messages
    sources = text_of_the_sources()
    assert [message for message in messages if message.lower() not in sources] == []
