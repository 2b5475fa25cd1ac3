import gzip
import html
import json
import re
import shutil
import subprocess

import pytest

HOSTILE = "</script><img src=x onerror=alert(1)>"
START_NS = 1_700_000_000_000_000_000
# Rows of PyTorch's raw layout: time, action, bytes, category.
RAW = [
    [-1, 1, 100, 0],
    [START_NS, 2, 50, 4],
    [START_NS + 400, 2, 8, 3],
    [START_NS + 2000, 3, -50, 4],
    [START_NS + 2000, 3, 50, 5],
    [START_NS + 5000, 4, -8, 3],
]


@pytest.fixture
def raw_timeline(tmp_path):
    path = tmp_path / "memory.raw.json"
    path.write_text(json.dumps(RAW))
    return path


def test_raw_rows_are_written_as_pytorch_does(raw_timeline, export):
    assert export("memory-raw", raw_timeline) == raw_timeline.read_text()


def test_json_has_what_was_there_before_and_then_each_microsecond(raw_timeline, export):
    times, sizes = json.loads(export("memory-json", raw_timeline))
    assert [time - START_NS // 1000 for time in times] == [0, 0, 2, 5]
    assert sizes == [
        [0, 100, 0, 0, 0, 0, 0, 0, 0],
        [0, 100, 0, 0, 8, 50, 0, 0, 0],
        [0, 100, 0, 0, 8, 0, 50, 0, 0],
        [0, 100, 0, 0, 0, 0, 50, 0, 0],
    ]


def test_json_is_what_pytorch_wrote_for_the_same_run(reference_folder, export):
    planted = reference_folder / "traces" / "planted"
    theirs = json.loads(gzip.decompress((planted / "cnn-bad-memory.json.gz").read_bytes()))
    ours = json.loads(export("memory-json", planted / "cnn-bad-memory.raw.json.gz"))
    assert [column[0] for column in ours] == [column[0] for column in theirs]

    their_levels, our_levels = (dict(zip(*each, strict=True)) for each in (theirs, ours))
    # PyTorch divides times as floats, which may move an event into the next microsecond.
    clear = [time for time in our_levels if time in their_levels and time + 1 not in their_levels]
    assert len(clear) > len(our_levels) / 2
    assert [our_levels[time] for time in clear] == [their_levels[time] for time in clear]


def test_raw_keeps_the_peaks_of_a_recording(recording, export, report, tmp_path):
    path = tmp_path / "memory.raw.json"
    path.write_text(export("memory-raw", recording, "--device", "cpu"))
    [before], [after] = (report(each)["ranks"][0]["memory"] for each in (recording, path))
    assert after["peak_bytes"] == before["peak_bytes"] > 0
    assert after["peak_by_category"] == before["peak_by_category"]


def test_a_missing_device_is_refused_with_those_that_there_are(stepscope, pytorch_trace):
    options = ["--format", "memory-raw", "--device", "cuda:1", "-o", "-"]
    done = stepscope("export", pytorch_trace(), *options, status=2)
    assert done.stdout == ""
    assert "no memory events of cuda:1; its devices: cuda:0" in done.stderr


def test_the_page_draws_and_keeps_names_as_text(export, pytorch_trace, tmp_path):
    browser = shutil.which("chromium") or shutil.which("google-chrome")
    if browser is None:
        pytest.skip("Chromium is not installed")
    trace = pytorch_trace("<img src=y>.json", operator=HOSTILE)
    (tmp_path / "memory.html").write_text(export("memory-html", trace))
    # The page allows no script, so another one looks into it.
    (tmp_path / "inspect.html").write_text("""<title></title><link rel="icon" href="data:,">
<script>
function inspect({contentDocument: page, contentWindow: frame}) {
  document.title = JSON.stringify({
    heading: page.querySelector("h1").textContent,
    cells: [...page.querySelectorAll("td")].map((cell) => cell.textContent),
    heights: [...page.querySelectorAll("path")].map((path) => path.getBBox().height),
    loaded: page.images.length + frame.performance.getEntriesByType("resource").length,
  });
}
</script><iframe src="memory.html" onload="inspect(this)"></iframe>""")

    offline = [
        "--disable-background-networking",
        "--no-proxy-server",
        "--host-resolver-rules=MAP * ~NOTFOUND",
    ]
    options = ["--headless", "--no-sandbox", "--enable-logging=stderr", "--dump-dom", *offline]
    options += ["--allow-file-access-from-files", f"--user-data-dir={tmp_path / 'profile'}"]
    command = [browser, *options, (tmp_path / "inspect.html").as_uri()]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True)

    assert "CONSOLE" not in done.stderr
    seen = json.loads(html.unescape(re.search("<title>(.*)</title>", done.stdout)[1]))
    assert "<img src=y>.json" in seen["heading"]
    assert HOSTILE in seen["cells"]
    assert max(seen["heights"]) > 100
    assert seen["loaded"] == 0
