"""The two forms of export_memory_timeline."""

import json

import pytest

T = 1_700_000_000_000_000_000
RAW = [[-1, 1, 100, 0], [T, 2, 50, 7], [T + 1000, 3, -50, 7], [T + 1000, 3, 50, 5]]
RAW += [[T + 2000, 2, 30, 4], [T + 3000, 4, -50, 5], [T + 3000, 2, 40, 1]]
LEVELS = [{0: 100}, {0: 100, 7: 50}, {0: 100, 5: 50}, {0: 100, 5: 50, 4: 30}]
LEVELS += [{0: 100, 4: 30, 1: 40}]
PLAIN = [
    [T // 1000 + offset for offset in (0, 0, 1, 2, 3)],
    [[0] + [level.get(category, 0) for category in range(8)] for level in LEVELS],
]
LAYOUTS = [
    json.dumps,
    lambda data: json.dumps(data, indent="\t").replace("\n", "\r\n"),
    lambda data: json.dumps(json.loads(json.dumps(data), parse_int=float), separators=(",", ":")),
]


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(("data", "blocks"), [(RAW, [100, 50, 30]), (PLAIN, [])])
def test_both_forms_give_the_same_peaks_in_any_layout(tmp_path, report, layout, data, blocks):
    (tmp_path / "memory").write_text(layout(data))
    result = report(tmp_path / "memory")
    [memory] = result["ranks"][0]["memory"]
    assert result["health"] == {"complete": True, "issues": []}
    assert (memory["device"], memory["peak_bytes"]) == (None, 180)
    assert memory["peak_ns"] == pytest.approx(2000, abs=128)  # As a float, T is rounded to 256.
    assert memory["peak_by_category"] == {
        "parameter": 100,
        "optimizer_state": 40,
        "activation": 30,
        "gradient": 50,
        "unknown": 50,
    }
    assert [block["bytes"] for block in memory["largest_blocks"]] == blocks


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[[], []]", "is empty"),
        ("[[10, 2, 30, 4]]", "no memory timeline"),
        ("[[1, 2, 3], [4, 5, 6]]", "no memory timeline"),
    ],
)
def test_other_lists_of_numbers_are_refused(tmp_path, stepscope, text, words):
    (tmp_path / "numbers").write_text(text)
    assert words in stepscope("report", tmp_path / "numbers", status=2).stderr


def test_a_damaged_first_row_is_left_out(tmp_path, report):
    (tmp_path / "memory").write_text(json.dumps([[T, 2, None, 7], *RAW]))
    result = report(tmp_path / "memory")
    assert result["ranks"][0]["memory"][0]["peak_bytes"] == 180
    assert not result["health"]["complete"]
