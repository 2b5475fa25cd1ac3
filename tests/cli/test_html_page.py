"""Runs the HTML report's scripts in a real browser."""

import html
import json
import re
import shutil
import subprocess

import pytest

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


def test_the_page_draws_sorts_and_keeps_names_as_text(stepscope, pytorch_trace, tmp_path):
    browser = shutil.which("chromium") or shutil.which("google-chrome")
    if browser is None:
        pytest.skip("Chromium is not installed")
    inputs = [pytorch_trace(f"{rank}.json", rank=rank, operator=HOSTILE) for rank in (2, 10)]
    page = tmp_path / "report.html"
    page.write_text(stepscope("report", *inputs, "--html", "-").stdout + INSPECTION)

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
    assert seen["painted"] == [True, True, True]
    assert seen["ranks"] == ["10", "2"]
    assert HOSTILE in seen["cells"]
    assert seen["loaded"] == 0
