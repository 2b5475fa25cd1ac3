"""The real window, driven through a virtual screen."""

import json
import os
import re
import shutil
import struct
import time
from pathlib import Path

import pytest
from desktop import eventually
from drop import drop

MATMUL, WAITING_FOR_DATA, ACCENT, ALERT = 0xF0A35E, 0xEFE06E, 0x56B4E9, 0xE69F00
TABS = ["overview", "timeline", "memory", "operators", "python", "compiles", "ranks"]
MS_IN = {"ns": 1e-6, "µs": 1e-3, "ms": 1, "s": 1e3}


def ms_in_view(text):
    start, end = re.findall(r"(-?[\d.]+) ?(ns|µs|ms|s)?", text.rpartition("In view:")[2])
    return tuple(float(number) * MS_IN.get(unit, 0) for number, unit in (start, end))


@pytest.fixture
def timeline(view, trace, desktop):
    """The six matmuls on the screen."""
    view(trace, "--tab", "timeline").wait_for_title("run.json · timeline")
    return eventually(lambda: len(runs := desktop.runs_of(MATMUL, at_least=20)) == 6 and runs)


def test_the_wheel_zooms_about_the_pointer_and_f_fits(desktop, timeline):
    left, right, y = timeline[2]
    desktop.do("mousemove", left, y + 100, "click", "--repeat", 6, "--delay", 10, 4)
    wanted = (right - left + 1) * 1.35**6

    def has_grown_in_place():
        runs = desktop.runs_of(MATMUL, at_least=20)
        return any(abs(a - left) <= 6 and abs(b - a - wanted) <= 8 for a, b, _ in runs)

    eventually(has_grown_in_place)
    desktop.do("key", "f")
    eventually(lambda: desktop.runs_of(MATMUL, at_least=20) == timeline)


def test_keys_and_dragging_move_the_view(desktop, timeline):
    def wait_for_view(holds):
        return ms_in_view(desktop.copy_until(lambda text: text and holds(*ms_in_view(text))))

    desktop.do("mousemove", 700, timeline[0][2] + 100, "key", "--delay", 60, *"wwww")
    start, _ = wait_for_view(lambda start, end: end - start < 55)
    desktop.do("key", "--delay", 60, *"dd")
    start, _ = wait_for_view(lambda later, _: later > start + 0.3)
    desktop.drag((400, 500), (900, 500))
    wait_for_view(lambda earlier, _: earlier < start - 2)


def test_a_click_selects_a_span_and_a_drag_on_the_ruler_a_range(desktop, timeline):
    left, right, y = timeline[1]
    desktop.click((left + right) // 2, y + 5)
    details = desktop.copy_until(lambda text: text.startswith("aten::mm\n"))
    assert "Start: 15 ms" in details
    assert "Shapes: [[64,32],[32,16]]" in details
    assert "Achieved rate: 32.8 MFLOP/s" in details

    desktop.do("keydown", "shift")
    desktop.drag((left - 10, y + 100), (timeline[3][1] + 5, y + 100))
    desktop.do("keyup", "shift")
    desktop.copy_until(lambda text: re.search(r"\naten::mm\t6.00 ms\t\d+%\t3\t", text))


def test_a_search_goes_to_the_next_and_the_previous_match(desktop, timeline):
    assert timeline
    desktop.do("key", "slash", "type", "--delay", 0, "%S%n ##")
    for key, start in [("Return", 8), ("Return", 18), ("Return", 28), ("shift+Return", 18)]:
        desktop.do("key", key)
        wanted = f"odd %s%n ##name\nDuration: 1.00 ms\nStart: {start} ms"
        desktop.copy_until(lambda text, wanted=wanted: text.startswith(wanted))


def test_a_click_on_a_finding_goes_to_its_evidence(view, trace, desktop):
    viewer = view(trace)
    viewer.wait_for_title("overview")
    assert "data" in desktop.copy_until(lambda text: "6 steps" in text)
    edge_of_card = eventually(lambda: desktop.runs_of(ACCENT, within=(0, 100, 30, 800)))
    desktop.click(200, edge_of_card[0][2] + 20)

    viewer.wait_for_title("timeline")
    details = desktop.copy_until(lambda text: "DataLoader" in text.partition("\n")[0])
    assert "Duration: 5.00 ms\nStart: 40 ms" in details
    start, end = ms_in_view(details)
    assert 25 < start < 40 < 45 < end < 60
    # All but the evidence is dimmed.
    eventually(lambda: not desktop.runs_of(MATMUL, at_least=20))
    assert desktop.runs_of(WAITING_FOR_DATA, at_least=20)


def test_after_an_unreadable_file_another_can_be_opened_and_is_remembered(
    view, trace, desktop, tmp_path
):
    (tmp_path / "notes.txt").write_text("no trace")
    viewer = view(tmp_path / "notes.txt")
    stripe = eventually(lambda: desktop.runs_of(ALERT))
    desktop.click(200, stripe[0][2] + 14, button=3)
    eventually(lambda: "notes.txt: " in desktop.clipboard())

    desktop.do("key", "ctrl+o", "type", "--delay", 0, trace)
    desktop.do("key", "Return")
    viewer.wait_for_title("run.json · overview")
    settings = json.loads((tmp_path / ".config/stepscope/viewer.json").read_text())
    assert settings["recent"] == [[str(trace)]]


def test_the_pickers_button_opens_the_path_that_was_typed(view, trace, desktop):
    viewer = view()
    desktop.do("key", "ctrl+o", "type", "--delay", 0, trace.parent)
    desktop.click(240, 648)
    viewer.wait_for_title("· overview")
    desktop.copy_until(lambda text: "6 steps" in text)


def test_a_dropped_file_is_opened(view, trace, desktop, tmp_path):
    dropped = shutil.copy(trace, tmp_path / "my run 100%.json")
    viewer = view()
    drop(desktop.display, int(viewer.window), [dropped])
    viewer.wait_for_title("my run 100%.json · overview")


def test_the_window_answers_while_it_loads_and_can_cancel(view, desktop, tmp_path):
    os.mkfifo(tmp_path / "slow.json")
    viewer = view(tmp_path / "slow.json")
    with (tmp_path / "slow.json").open("w"):
        viewer.wait_for_title("Opening slow.json")
        desktop.do("key", "Escape")
        eventually(lambda: desktop.do("getwindowname", viewer.window) == "stepscope\n")


def test_it_sleeps_while_nothing_happens(view, trace, desktop):
    viewer = view(trace, "--tab", "timeline")
    viewer.wait_for_title("timeline")
    desktop.do("key", "slash")

    def wakings():
        tasks = Path(f"/proc/{viewer.process.pid}/task").glob("*/status")
        return [re.findall(r"ctxt_switches:\s+(\d+)", task.read_text()) for task in tasks]

    def sleeps_through_a_while():
        before = wakings()
        time.sleep(1.5)
        return wakings() == before

    eventually(sleeps_through_a_while)


def test_each_tab_has_its_own_screenshot(stepscope, trace, environment, tmp_path):
    images = set()
    for options in [*(["--tab", tab] for tab in TABS), ["--theme", "light"]]:
        stepscope("view", trace, *options, "--screenshot", tmp_path / "tab.png", env=environment)
        image = (tmp_path / "tab.png").read_bytes()
        assert image[1:4] == b"PNG"
        assert struct.unpack(">II", image[16:24]) == (1600, 960)
        images.add(image)
    assert len(images) == len(TABS) + 1
    assert not (tmp_path / ".config").exists()


def test_a_screenshot_needs_a_readable_input_and_replaces_none(
    stepscope, trace, environment, tmp_path
):
    done = stepscope(
        "view", "absent.json", "--screenshot", tmp_path / "a.png", env=environment, status=2
    )
    assert "absent.json" in done.stderr
    assert not (tmp_path / "a.png").exists()
    before = trace.read_bytes()
    stepscope("view", "--screenshot", trace, env=environment, status=2)
    assert trace.read_bytes() == before


def test_without_a_display_it_points_to_the_html_report(stepscope, trace, tmp_path):
    nowhere = {"XDG_RUNTIME_DIR": str(tmp_path), "HOME": str(tmp_path)}
    (message,) = stepscope("view", trace, env=nowhere, status=2).stderr.splitlines()
    assert re.search("needs a display.*report INPUT --html", message)


def test_without_opengl_it_points_to_the_html_report(stepscope, trace, environment, make_desktop):
    environment["DISPLAY"] = make_desktop("-extension", "GLX").display
    (message,) = stepscope("view", trace, env=environment, status=2).stderr.splitlines()
    assert re.search("needs OpenGL.*report INPUT --html", message)
