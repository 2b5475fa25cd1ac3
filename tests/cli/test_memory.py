"""Memory in a PyTorch trace, and its categories beside those that PyTorch gave the same run."""

import gzip
import json

import pytest

CATEGORIES = ["parameter", "optimizer_state", "input", "temporary", "activation", "gradient"]
CATEGORIES += ["autograd_detail", "unknown"]
PREEXISTING = 1


def peak_by_pytorch(timeline):
    """Divide the peak of a raw memory timeline, less what the trace cannot show."""
    level = dict.fromkeys(CATEGORIES, 0)
    peak = dict(level)
    for _, action, change, category in json.loads(gzip.decompress(timeline.read_bytes())):
        if action != PREEXISTING:
            level[CATEGORIES[category]] += change
        if sum(level.values()) > sum(peak.values()):
            peak = dict(level)
    return peak


def test_inferred_categories_agree_with_pytorch(report, reference_folder):
    planted = reference_folder / "traces/planted"
    theirs = peak_by_pytorch(planted / "cnn-bad-memory.raw.json.gz")
    theirs["temporary"] += theirs.pop("unknown")  # The scratch space of oneDNN is no tensor.
    [ours] = report(planted / "cnn-four-faults.json.gz")["ranks"][0]["memory"]
    assert ours["categories"] == "inferred"
    assert sum(ours["at_peak"].values()) == ours["peak_bytes"]
    for category, size in theirs.items():
        assert ours["at_peak"].get(category, 0) == pytest.approx(size, abs=1024), category


def test_an_imported_trace_has_its_steps_peaks_and_marks_what_is_inferred(
    stepscope, report, pytorch_trace
):
    [rank] = report(pytorch_trace())["ranks"]
    [memory] = rank["memory"]
    assert [step["peak_bytes"] for step in rank["steps"]] == [512, 1024, 1536]
    assert [step["end_bytes"] for step in memory["steps"]] == [512, 1024, 1536]
    assert memory["growth_bytes_per_step"] == 512
    assert memory["largest_blocks"][0]["operator"] == "aten::mm"
    assert "activation (inferred)" in stepscope("report", pytorch_trace()).stdout
