"""The plain samples are healthy, so a report must not accuse them."""

import pytest


@pytest.mark.parametrize(
    "command",
    [
        "vae --steps 12 --batch 4",
        "vae --steps 8 --batch 2 --compile",
        "vae --steps 8 --batch 2 --compile --rotate-tensor",
        "gpt --steps 12",
        "gpt --steps 12 --compile",
        "classifier --steps 60",
        "classifier --steps 60 --compile",
        "classifier --steps 60 --workers 2",
    ],
)
def test_a_plain_sample_has_no_false_finding(
    stepscope, report, in_a_quiet_run, bin_dir, tmp_path, command
):
    name, *options = command.split()
    trace = tmp_path / "run.sqlite"

    def findings():
        program = bin_dir / "samples" / name
        stepscope("record", "--force", "-o", trace, "--", program, *options, "--threads", 1)
        # On a machine that stays busy, every attempt is starved, which is not the program's fault.
        return [each for each in report(trace)["findings"] if each["rule"] != "cpu-starved"]

    assert in_a_quiet_run(findings, lambda found: found == []) == []
