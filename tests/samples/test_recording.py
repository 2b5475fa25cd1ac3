"""What a trace holds after `stepscope record` of a sample, and of the engine guide's examples."""

import os
import re
import signal
import subprocess

import pytest

STEPS = 4
VAE_PARAMETER_BYTES = 13_806_428


@pytest.fixture(scope="module")
def vae_trace(stepscope, bin_dir, tmp_path_factory):
    trace = tmp_path_factory.mktemp("vae") / "vae.sqlite"
    stepscope("record", "-o", trace, "--", bin_dir / "samples/vae", "--steps", STEPS)
    return trace


@pytest.fixture(scope="module")
def guide_trace(stepscope, bin_dir, tmp_path_factory):
    folder = tmp_path_factory.mktemp("guide")
    trace = folder / "guide.sqlite"
    stepscope("record", "-o", trace, "--", bin_dir / "tests/engine_guide", cwd=folder)
    return trace


def test_the_memory_of_vae_is_accounted_for(report, vae_trace):
    [memory] = report(vae_trace)["ranks"][0]["memory"]
    peaks = memory["peak_by_category"]
    assert peaks["parameter"] == VAE_PARAMETER_BYTES
    assert peaks["optimizer_state"] == 2 * VAE_PARAMETER_BYTES
    assert peaks["gradient"] >= VAE_PARAMETER_BYTES
    assert peaks["input"] >= 16 * 3 * 128 * 128 * 4
    assert peaks.get("unknown", 0) < 0.01 * memory["peak_bytes"]


def test_each_step_is_counted_once(report, vae_trace):
    verdict = report(vae_trace)
    [rank] = verdict["ranks"]
    assert verdict["health"]["complete"]
    assert len(rank["steps"]) == STEPS
    assert {"name": "optimizer Adam", "count": STEPS} in rank["step_sources"]
    assert {source["count"] for source in rank["step_sources"]} == {STEPS}


def test_each_step_has_its_loss_and_its_phases(sql, vae_trace):
    steps = sql(vae_trace, "SELECT number AS step FROM steps ORDER BY 1")
    assert sql(vae_trace, "SELECT step FROM counters WHERE name = 'loss' ORDER BY 1") == steps
    for name in ["Loader.next", "Loader.make_batch", "Adam.zero_grad", "Adam.step"]:
        in_main = f"name = '{name}' AND role IS NOT NULL AND file LIKE '%vae/main.cpp'"
        assert sql(vae_trace, f"SELECT step FROM spans WHERE {in_main} ORDER BY 1") == steps


def test_operators_belong_to_modules_in_both_directions(sql, vae_trace):
    kinds = sql(vae_trace, "SELECT DISTINCT kind FROM spans WHERE module = 'encoder.3'")
    assert {"operator", "backward"} <= {row["kind"] for row in kinds}


def test_modules_are_named_by_their_paths(sql, guide_trace):
    names = {
        row["name"] for row in sql(guide_trace, "SELECT name FROM spans WHERE kind = 'module'")
    }
    assert {"Sequential", "0", "3", "tower", "tower.0", "tower.1.branch.2"} <= names


@pytest.mark.parametrize(
    ("name", "file"), [("data", "data"), ("engine", "README"), ("precision", "precision")]
)
def test_a_guide_prints_what_it_says(bin_dir, pytestconfig, tmp_path, name, file):
    printed = subprocess.check_output(bin_dir / f"tests/{name}_guide", cwd=tmp_path, text=True)
    page = (pytestconfig.rootpath / f"docs/engine/{file}.md").read_text()
    assert printed.splitlines() == re.findall(r"std::cout.*; +// (.*)", page)


def test_a_killed_run_keeps_every_finished_step(bin_dir, report, tmp_path):
    trace = tmp_path / "killed.sqlite"
    # The shell prints its pid, and then becomes the sample.
    sample = ["sh", "-c", 'echo $$; exec "$0" --steps 20000 --threads 1', bin_dir / "samples/gpt"]
    command = [bin_dir / "stepscope", "record", "--all-detail", "-o", trace, "--", *sample]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as record:
        pid = int(record.stdout.readline())
        last_line = record.stdout.readline()
        os.kill(pid, signal.SIGKILL)
        *_, last_line = last_line, *record.stdout
    assert record.returncode == -signal.SIGKILL

    finished = int(last_line.split()[1]) - 1  # A step prints its loss before its update.
    verdict = report(trace)
    assert finished <= len(verdict["ranks"][0]["steps"]) <= finished + 100  # A line each 100.
    assert not verdict["health"]["complete"]
    assert "unfinished" in [issue["code"] for issue in verdict["health"]["issues"]]
