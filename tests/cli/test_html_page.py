"""Runs the HTML report's scripts in a real browser."""

import html
import json
import re
import shutil
import subprocess

import pytest
from made_up_runs import noisy

HOSTILE = "</script><img src=x onerror=alert(1)>"
# Uses the page, and leaves what it saw in the title.
INSPECTION = """<script>
const section = document.querySelector("section:not([hidden])");
const isPainted = (canvas) =>
  canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data.some(Boolean);
const ranks = document.querySelector("table");
ranks.querySelector("th").click();
ranks.querySelector("th").click();
document.title = JSON.stringify({
  painted: [...section.querySelectorAll("canvas")].map(isPainted),
  ranks: [...ranks.tBodies[0].rows].map((row) => row.cells[0].textContent),
  cells: [...section.querySelectorAll("td")].map((cell) => cell.textContent),
  loaded: document.images.length + performance.getEntriesByType("resource").length,
});
</script>"""
# Points at the third row of the flame graph, and at the machine's plots.
HOST_INSPECTION = """<script>
function pointAt(chart, y) {
  const canvas = document.querySelector(`[data-chart=${chart}] canvas`);
  const { left, top, width } = canvas.getBoundingClientRect();
  const place = { clientX: left + width / 2, clientY: top + y };
  canvas.dispatchEvent(new PointerEvent("pointermove", place));
  return tooltip.textContent;
}
const seen = { cells: pointAt("flame", 63).split("  ") };
seen.machine = pointAt("machine", 30);
seen.timeline = JSON.parse(document.querySelector("section script").textContent).timeline.texts;
const threads = document.querySelector(".controls select");
threads.selectedIndex = 1;
threads.dispatchEvent(new Event("change", { bubbles: true }));
seen.worker = pointAt("flame", 45);
seen.loaded = document.images.length + performance.getEntriesByType("resource").length;
document.title = JSON.stringify(seen).replaceAll("  ", " ");
</script>"""
PLAIN_INSPECTION = """<script>
document.title = JSON.stringify({
  cells: [...document.querySelectorAll("td")].map((cell) => cell.textContent),
  loaded: document.images.length + performance.getEntriesByType("resource").length,
});
</script>"""


@pytest.fixture
def inspect(tmp_path):
    """Open a page, and return what its inspection saw."""
    browser = shutil.which("chromium") or shutil.which("google-chrome")
    if browser is None:
        pytest.skip("Chromium is not installed")

    def run(text):
        page = tmp_path / "page.html"
        page.write_text(text)
        offline = [
            "--disable-background-networking",
            "--no-proxy-server",
            "--host-resolver-rules=MAP * ~NOTFOUND",
        ]
        options = ["--headless", "--no-sandbox", "--enable-logging=stderr", "--dump-dom", *offline]
        command = [browser, *options, f"--user-data-dir={tmp_path / 'profile'}", page.as_uri()]
        done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True)
        assert "CONSOLE" not in done.stderr
        seen = json.loads(html.unescape(re.search("<title>(.*)</title>", done.stdout)[1]))
        assert HOSTILE in seen["cells"]
        assert seen["loaded"] == 0
        return seen

    return run


def test_the_page_draws_sorts_and_keeps_names_as_text(stepscope, pytorch_trace, inspect):
    inputs = [pytorch_trace(f"{rank}.json", rank=rank, operator=HOSTILE) for rank in (2, 10)]
    seen = inspect(stepscope("report", *inputs, "--html", "-").stdout + INSPECTION)
    assert seen["painted"] == [True] * 4
    assert seen["ranks"] == ["10", "2"]


def test_the_page_shows_stacks_and_the_machine_but_no_source_code(
    stepscope, sampled_trace, inspect, tmp_path
):
    script = tmp_path / "train.py"
    script.write_text("token = 'hunter2'\n" * 9)
    page = stepscope("report", sampled_trace(HOSTILE, script), "--html", "-").stdout
    assert "hunter2" not in page
    seen = inspect(page + HOST_INSPECTION)
    assert "80.0% of its thread" in seen["cells"][1]
    assert seen["worker"].startswith("decode data.py:41")
    assert "CPU in use: 1 core\nWorkers' CPU in use: 0.5 cores" in seen["machine"]
    assert "running: main train.py:2" in seen["timeline"]


def test_the_pages_of_diff_and_check_keep_names_as_text(stepscope, made_up_run, inspect):
    base, new = made_up_run(noisy(10)), made_up_run(noisy(20), cause=HOSTILE)
    diff = stepscope("diff", base, new, "--html", "-")
    check = stepscope("check", new, "--baseline", base, "--html", "-", status=1)
    for done in (diff, check):
        assert "aten::mm" in inspect(done.stdout + PLAIN_INSPECTION)["cells"]
