"""Follows docs/tutorial.md as a reader would, and holds the results against what the page shows."""

import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

DOCS = Path(__file__).resolve().parents[2] / "docs"
PAGE = (DOCS / "tutorial.md").read_text()
BLOCKS = re.findall(r"^```(\w+)\n(.*?)^```$", PAGE, re.MULTILINE | re.DOTALL)
RULES_OF_THE_FIXES = re.findall(r"^## Fix \d.*?rules\.md#([\w-]+)", PAGE, re.MULTILINE | re.DOTALL)

# A report is right to tell of a busy or cold machine, at any place in its order.
ABOUT_THE_MACHINE = {"cpu-starved", "slow-startup", "slow-step", "slowdown"}


@dataclass
class Command:
    line: str
    printed: str
    shown: str = ""


def edited(script, diff):
    lines = diff.splitlines()
    before = "".join(line[1:] + "\n" for line in lines if not line.startswith("+"))
    after = "".join(line[1:] + "\n" for line in lines if not line.startswith("-"))
    assert script.count(before) == 1, f"the script has no single place for this edit:\n{diff}"
    return script.replace(before, after)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("tutorial")


@pytest.fixture(scope="module")
def commands(bin_dir, torch_python, torch_environment, folder):
    """Save the page's script, then make its edits and run its commands in their order."""
    path = [str(bin_dir), str(Path(torch_python).parent), os.environ["PATH"]]
    environment = torch_environment | {"PATH": os.pathsep.join(path)}
    script = folder / "train.py"
    ran = []
    for language, text in BLOCKS:
        if language == "python":
            script.write_text(text)
        elif language == "diff":
            script.write_text(edited(script.read_text(), text))
        elif language == "sh":
            done = subprocess.run(
                ["sh", "-ec", text],
                cwd=folder,
                env=environment,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                timeout=300,
                check=False,
            )
            assert done.returncode == 0, done.stdout
            ran.append(Command(text, done.stdout))
        else:
            ran[-1].shown = text
    return ran


def runs_of(commands, name):
    return [command for command in commands if command.line.split()[1] == name]


@pytest.fixture(scope="module")
def findings(commands, folder, report):
    """For each recording, its findings about the script."""
    traces = [re.search(r"-o (\S+)", each.line)[1] for each in runs_of(commands, "record")]
    return [
        [
            each
            for each in report(folder / trace)["findings"]
            if each["rule"] not in ABOUT_THE_MACHINE
        ]
        for trace in traces
    ]


def test_the_page_shows_the_script_that_it_links_to():
    assert BLOCKS[0] == ("python", (DOCS / "examples" / "train.py").read_text())


@pytest.mark.parametrize("fix", range(3))
def test_each_fix_is_the_first_finding_of_the_run_before_it(fix, commands, findings):
    first = findings[fix][0]
    assert first["rule"] == RULES_OF_THE_FIXES[fix]

    recording = runs_of(commands, "record")[fix]
    title, place = re.search(r"^1  .*?\)  (.*?)\s+\S*/(\S+)$", recording.shown, re.M).groups()
    assert (first["title"], Path(first["location"]).name) == (title, place)


def test_each_recording_ends_with_its_verdict(commands):
    for recording in runs_of(commands, "record"):
        assert "The whole report" in recording.printed.splitlines()[-1]


def test_the_fixes_cure_their_findings(findings):
    for fix, rule in enumerate(RULES_OF_THE_FIXES):
        assert rule not in [each["rule"] for each in findings[fix + 1]]


def test_the_fixes_do_not_change_what_is_learnt(commands):
    losses = [
        float(re.search(r"final loss (\S+)", each.printed)[1])
        for each in runs_of(commands, "record")
    ]
    assert losses == pytest.approx([losses[0]] * 4, abs=0.002)


def test_diff_compares_the_runs_and_names_what_is_gone(commands):
    (diff,) = runs_of(commands, "diff")
    assert "not comparable" not in diff.printed
    # On a busy machine the fast script may still wait for data, and in the slow one float64 takes
    # about the tenth of a step from which it is a finding.
    assert re.search(r"^Gone: .*\[garbage-collection\]", diff.printed, re.MULTILINE)


def test_the_html_page_has_the_first_finding(folder, findings):
    assert findings[0][0]["title"] in (folder / "slow.html").read_text()
