"""The reference names all that the program has."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
DOCS = ROOT / "docs"


def test_each_command_has_a_section_with_exactly_its_options(stepscope):
    page = (DOCS / "commands.md").read_text()
    sections = dict(re.findall(r"^## `(\w+)`\n(.*?)(?=^## |\Z)", page, re.M | re.S))
    listing = stepscope("--help").stdout.split("SUBCOMMANDS:")[1]
    assert set(sections) == set(re.findall(r"^  ([a-z-]+) ", listing, re.M))

    for name, section in sections.items():
        text = stepscope(name, "--help").stdout.split("Example:")[0]
        options = set(re.findall(r"^ {2,10}(?:-\w, +)?(--[\w-]+)", text, re.M))
        options.remove("--help")  # This fails if the help is no longer understood.
        assert options - set(re.findall(r"`(--[\w-]+)", section)) == set(), name
        # A section's text may mention another command's option, but its table may not list one.
        assert set(re.findall(r"^\| `(--[\w-]+)", section, re.M)) <= options, name


def test_each_rule_has_a_section(report):
    rules = report(ROOT / "tests/golden/inputs/engine-vae.sqlite.gz")["rules"]
    sections = re.findall(r"^### `([\w-]+)`$", (DOCS / "rules.md").read_text(), re.M)
    assert sorted(sections) == sorted(rules)


def test_each_cause_of_a_health_issue_is_explained():
    table = (ROOT / "trace/model/health.cpp").read_text()
    causes = re.findall(r'\{Cause::\w+, +"([\w-]+)", +Code::', table)
    page = (DOCS / "health.md").read_text()
    assert "spool-full" in causes
    assert [cause for cause in causes if f"`{cause}`" not in page] == []
