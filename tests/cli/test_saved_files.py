"""Files as people save them give what the clean file gives."""

import gzip
import json

import pytest

LOG = (
    "W1102 09:14:21.101 12 torch/_dynamo/convert_frame.py:762] [0/8] "
    "torch._dynamo hit config.cache_size_limit (8)\n"
    "W1102 09:14:21.101 12 torch/_dynamo/convert_frame.py:762] [0/8] "
    "   function: 'größe😀' (augment.py:41)\n"
)


def in_members(data):
    return b"".join(gzip.compress(data[at : at + 97]) for at in range(0, len(data), 97))


WAYS = {
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "UTF-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 with no mark": lambda text: text.encode("utf-16-le"),
    "big-endian UTF-16": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "UTF-16 in gzip": lambda text: gzip.compress(text.encode("utf-16")),
    "joined gzip": lambda text: in_members(text.encode()),
    "padded gzip": lambda text: gzip.compress(text.encode()) + bytes(512),
}


@pytest.fixture(params=["trace", "timeline", "log"])
def text(request, pytorch_trace):
    # The long name takes a pair of UTF-16 units across the reader's blocks.
    trace = json.loads(pytorch_trace(operator="é😀" * 30_000).read_text())
    timeline = [[1_700_000_000_000_000 + at, 2, 512, at % 3] for at in range(1, 12)]
    documents = {"trace": trace, "timeline": timeline}
    if request.param == "log":
        return LOG
    return json.dumps(documents[request.param], indent=1, ensure_ascii=False)


@pytest.mark.parametrize("way", WAYS)
def test_an_encoding_changes_nothing(report, tmp_path, text, way):
    clean, saved = tmp_path / "clean.json", tmp_path / "run [1] (copy).pickle"
    clean.write_text(text)
    saved.write_bytes(WAYS[way](text))
    assert report(saved) == report(clean)


def test_a_log_from_a_web_page_changes_nothing(report, tmp_path):
    (tmp_path / "clean").write_text(LOG)
    (tmp_path / "copied").write_text(LOG.replace(" ", "\u00a0"))
    assert report(tmp_path / "copied") == report(tmp_path / "clean")


def test_a_log_may_come_through_a_pipe_or_from_docker(report, stepscope, tmp_path):
    lines = [f"[rank2]:{line}\n" for line in LOG.splitlines()]
    (tmp_path / "clean").write_text("".join(lines))
    wrapped = [json.dumps({"log": line}, separators=(",", ":")) + "\n" for line in lines]
    for piped in (lines, wrapped):
        done = stepscope("report", "/dev/stdin", "--json", "-", input="".join(piped))
        assert json.loads(done.stdout) == report(tmp_path / "clean")


def test_sorted_keys_change_nothing(report, pytorch_trace, tmp_path):
    clean, saved = pytorch_trace(rank=2), tmp_path / "sorted"
    saved.write_text(json.dumps(json.loads(clean.read_text()), sort_keys=True, indent="\t"))
    assert report(saved) == report(clean)


def test_joined_traces_are_one_job(report, pytorch_trace, tmp_path):
    ranks = [pytorch_trace(f"{rank}.json", rank=rank) for rank in (0, 1)]
    joined = tmp_path / "joined.gz"
    joined.write_bytes(b"".join(gzip.compress(path.read_bytes()) for path in ranks))
    assert report(joined) == report(*ranks)


def test_gzip_that_is_cut_anywhere_keeps_what_it_held(stepscope, pytorch_trace, tmp_path):
    packed, cut = gzip.compress(pytorch_trace().read_bytes(), 0), tmp_path / "cut.gz"
    for size in range(packed.index(b'"ph"'), len(packed), 53):
        cut.write_bytes(packed[:size])
        result = json.loads(stepscope("report", cut, "--json", "-").stdout)
        assert result["totals"]["kernels"] == packed[:size].count(b'"tid": 7}')
        assert "truncated" in [issue["code"] for issue in result["health"]["issues"]]


def test_repairs_and_losses_are_counted(report, pytorch_trace):
    trace = pytorch_trace()
    text = trace.read_text().replace("aten::mm", 'load "train"')
    trace.write_text(text.replace('"name": "[memory]"', '"name" "[memory]" 1', 1))
    result = report(trace)
    counts = {issue["code"]: issue["count"] for issue in result["health"]["issues"]}
    assert counts == {"repaired": 3, "dropped": 1}
    assert not result["health"]["complete"]
    assert result["ranks"][0]["ops"][0]["name"] == 'load "train"'
