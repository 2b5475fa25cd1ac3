import json
import re
import subprocess
from xml.etree import ElementTree

import pytest
from made_up_runs import noisy, write_operators

PASSED, FAILED, UNDECIDED = 0, 1, 3
HOSTILE = "</script><img src=x onerror=alert(1)>|[a](b)&\x01\uffff"


@pytest.fixture
def check(stepscope):
    """Return the text of a check that must end so, on one line."""

    def run(status, *arguments):
        done = stepscope("check", *arguments, status=status)
        return " ".join((done.stdout + done.stderr).split())

    return run


@pytest.fixture
def gate(check, made_up_run):
    def run(status, new, *baselines):
        flags = [word for each in baselines for word in ("--baseline", made_up_run(each))]
        return check(status, made_up_run(new), *flags, "--max-slowdown", "10%")

    return run


def test_the_timing_gate_decides_only_with_confidence(gate):
    gate(PASSED, noisy(10.8, seed=1), noisy(10))
    assert "ms in aten::mm" in gate(FAILED, noisy(11.2, seed=1), noisy(10))
    assert "would decide it" in gate(UNDECIDED, noisy(10.5, 20, 0.1, seed=1), noisy(10, 20, 0.1))
    assert "Too few steps" in gate(UNDECIDED, noisy(30, 3), noisy(10))


def test_warm_up_and_one_hiccup_do_not_count_but_recurring_stalls_do(gate):
    gate(PASSED, [900, 80, *noisy(10, 50), 2000, *noisy(10, 50)], noisy(10))
    gate(FAILED, [10, 10, 10, 10, 30] * 20, noisy(10))
    assert "stalls" in gate(UNDECIDED, [*noisy(10, 99), 1000] * 4, noisy(10, 400))


def test_steps_that_are_slow_together_tell_less(stepscope, made_up_run):
    def width(correlation):
        runs = [made_up_run(noisy(10, 200, 0.05, correlation, seed)) for seed in (1, 2)]
        time = json.loads(stepscope("diff", *runs, "--json", "-").stdout)["step_time"]
        return time["change_high"] - time["change_low"]

    assert width(0.95) > 2 * width(0)


def test_the_spread_between_baseline_runs_counts(gate):
    spread = [noisy(ms, seed=seed) for seed, ms in enumerate([9, 10, 11, 9.5, 10.5])]
    assert "differ too much" in gate(UNDECIDED, noisy(11.5), *spread)
    gate(FAILED, noisy(11.5), *(noisy(10, seed=seed) for seed in range(5)))
    gate(FAILED, noisy(20), *spread)


@pytest.mark.parametrize(
    ("drift", "machine", "change", "status"),
    [
        (0.1, 1.05, {}, PASSED),
        (0.1, 1.3, {}, UNDECIDED),
        (0.1, 3, {}, FAILED),
        (0, 1.3, {}, FAILED),
        (0.1, 0.8, {"tanh": 3}, FAILED),
        (0.1, 1.3, {"add": 5}, FAILED),
    ],
)
def test_a_drifting_machine_is_told_from_a_change(check, tmp_path, drift, machine, change, status):
    operators = {"mm": 5, "relu": 3, "add": 2}
    waves = [1 + drift * (-1) ** (step // 20) for step in range(200)]
    base = write_operators(tmp_path / "base.json", waves, **operators)
    speeds = [machine * wave for wave in waves]
    new = write_operators(tmp_path / "new.json", speeds, **operators | change)
    text = check(status, new, "--baseline", base, "--max-slowdown", "10%")
    for name in change:
        assert re.search(f"largest cause: [^ ]+ ms in {name}", text)


def test_unlike_runs_decide_nothing_unless_told_to(check, made_up_run):
    runs = [made_up_run(noisy(20), batch=128), "--baseline", made_up_run(noisy(10))]
    assert "the batch was 64 and is 128" in check(UNDECIDED, *runs)
    check(FAILED, *runs, "--compare-anyway")


@pytest.mark.parametrize(
    ("flag", "enough", "too_little"),
    [
        ("--max-step-time", "80ms", "0.009 s"),
        ("--max-peak-memory", "1.5GiB", "1.5 GB"),
        ("--max-peak-memory", "50 %", "49%"),
        ("--max-kernels", "3", "2"),
        ("--max-kernels", "50%", "0%"),
        ("--max-allocations", "1", "0"),
    ],
)
def test_a_limit_holds_to_the_last_unit(check, made_up_run, flag, enough, too_little):
    base = made_up_run(noisy(10), kernels=2, peak=2 << 29)
    runs = [made_up_run(noisy(10), kernels=3, peak=3 << 29), "--baseline", base]
    check(PASSED, *runs, flag, enough)
    check(FAILED, *runs, flag, too_little)


def test_recompiles(check, stepscope, bin_dir, tmp_path):
    trace = tmp_path / "run.sqlite"
    stepscope(
        "record", "-o", trace, "--", bin_dir / "samples" / "faults", "recompile", "--steps", 6
    )
    check(PASSED, trace, "--max-recompiles", 5)
    check(FAILED, trace, "--max-recompiles", 4)
    stepscope("record", "--force", "-o", trace, "--", bin_dir / "tests" / "c_client", "train=3")
    assert "no compile events" in check(UNDECIDED, trace, "--max-recompiles", 5)


@pytest.mark.parametrize(
    "limit",
    [
        "--max-peak-memory=1GB",
        "--max-kernels=9",
        "--max-allocations=9",
        "--fail-on=memory-leak",
    ],
)
def test_a_gate_without_evidence_never_passes(check, made_up_run, limit):
    assert "ecord" in check(UNDECIDED, made_up_run(noisy(10)), limit)


def test_a_trace_that_was_cut_off_can_fail_but_not_pass(check, made_up_run):
    run = made_up_run(noisy(10), peak=1000)
    run.write_text(run.read_text()[:-2000])
    assert "not whole" in check(UNDECIDED, run, "--max-peak-memory", "1MB")
    check(FAILED, run, "--max-peak-memory", "10B")


def test_a_budget_accepts_findings_and_moves_thresholds(check, made_up_run, tmp_path):
    run, budget = made_up_run(noisy(10), kernels=2), tmp_path / "budget.toml"

    def with_budget(status, text):
        budget.write_text(f'fail_on = ["fp32-matmul"]\n{text}')
        return check(status, run, "--budget", budget)

    with_budget(FAILED, "")
    accept = '[[accept]]\nrule = "fp32-matmul"\nreason = "It needs the digits."\nlocation = '
    assert "needs the digits" in with_budget(PASSED, accept + '"model.py"')
    with_budget(FAILED, accept + '"other.py"')
    run.write_text(run.read_text().replace("ampere_sgemm_64x64_nn", "relu_kernel", 100))
    with_budget(FAILED, '[thresholds]\nfp32-matmul-share = "40%"')
    with_budget(PASSED, '[thresholds]\nfp32-matmul-share = "60 %"')


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ('[limits]\n\nslowdwn = "5%"', ":3: there is no key 'slowdwn'; did you mean 'slowdown'?"),
        ("[limits]\nstep_time = 80", ":2: step_time takes a number and its unit"),
        ("[limits]\nslowdown = 0.05", ":2: slowdown takes a number and its unit"),
        ("[limits]\nkernels = -1", ":2: kernels takes a whole number"),
        ("[limits]\nslowdown = 5%", 'needs quotes, as in "5%"'),
        ('slowdown = "5%"', ":1: slowdown belongs under [limits]"),
        ("[limit]", ":1: there is no key 'limit'; did you mean 'limits'?"),
        (
            'fail_on = [\n"host-sync",\n"fp32matmul"]',
            ":3: there is no rule 'fp32matmul'; did you mean 'fp32-matmul'?",
        ),
        ('[limits]\nfail_on = ["host-sync"]', ":2: fail_on belongs at the top"),
        ("[thresholds]\ninput_bound_share = 0.2", "did you mean 'input-bound-share'?"),
        (
            "[thresholds]\ninput-bound-share = 2",
            ":2: the threshold input-bound-share takes a share",
        ),
        ('\n[[accept]]\nreason = "?"', ":2: [[accept]] needs a rule"),
        ("", "nothing to check"),
        ('[limits]\nslowdown = "5%"', "needs a --baseline"),
    ],
)
def test_a_mistake_in_the_budget_is_told_with_its_line(check, tmp_path, text, complaint):
    budget = tmp_path / "budget.toml"
    budget.write_text(text)
    assert complaint in check(2, "not-read.sqlite", "--budget", budget)


def test_the_manuals_budget_is_valid(check, made_up_run, tmp_path, pytestconfig):
    manual = (pytestconfig.rootpath / "docs" / "ci.md").read_text()
    (tmp_path / "budget.toml").write_text(re.search("```toml\n(.*?)```", manual, re.DOTALL)[1])
    run = made_up_run(noisy(10), kernels=1, peak=1000)
    text = check(PASSED, run, "--baseline", run, "--budget", tmp_path / "budget.toml")
    assert "slowdown passed" in text


def test_names_stay_text_in_every_output(check, made_up_run, tmp_path):
    runs = [made_up_run(noisy(20), cause=HOSTILE), "--baseline", made_up_run(noisy(10))]
    files = {form: tmp_path / form for form in ("junit", "sarif", "markdown", "json")}
    outputs = [f"--{form}={path}" for form, path in files.items()]
    check(FAILED, *runs, "--max-slowdown=5%", "--max-kernels=1", "--fail-on=slow-step", *outputs)

    suite = ElementTree.parse(files["junit"]).find("testsuite")
    assert [suite.get(count) for count in ("tests", "failures", "errors")] == ["3", "1", "1"]
    assert "</script><img src=x" in suite.find("testcase/failure").get("message")

    failed, undecided = json.loads(files["sarif"].read_text())["runs"][0]["results"]
    assert (failed["level"], undecided["level"]) == ("error", "warning")
    assert "\\[a\\](b)" in failed["message"]["text"]
    assert failed["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "my%20model.py"},
        "region": {"startLine": 41},
    }

    markdown = files["markdown"].read_text()
    assert "<img" not in markdown
    assert "&lt;img src=x onerror=alert(1)&gt;\\|\\[a\\](b)" in markdown
    result = json.loads(files["json"].read_text())
    assert result["outcome"] == "failed"
    assert result["comparison"]["causes"][0]["name"] == HOSTILE


def test_the_manuals_workflow_runs(bin_dir, tmp_path, pytestconfig):
    manual = (pytestconfig.rootpath / "docs" / "ci.md").read_text()
    script = re.search(r"run: \|\n((?: {10}.*\n)+)", manual)[1]
    (tmp_path / "base").mkdir()
    (tmp_path / "stepscope.toml").write_text('[limits]\npeak_memory = "0%"')
    variables = {"PATH": str(bin_dir), "GITHUB_STEP_SUMMARY": "summary.md"}
    script = script.replace("python train.py", f"{bin_dir}/tests/c_client train=20")
    subprocess.run(["/bin/bash", "-ec", script], cwd=tmp_path, env=variables, check=True)
    assert "Passed: 1 of 1 gate" in (tmp_path / "summary.md").read_text()


def test_a_late_stretch_of_slow_steps_is_not_put_down_to_the_machine(check, tmp_path):
    operators = {"mm": 5, "relu": 3, "add": 2}
    base = write_operators(tmp_path / "base.json", [1] * 100, **operators)
    new = write_operators(tmp_path / "new.json", [1] * 82 + [3] * 18, **operators)
    assert "stalls" in check(UNDECIDED, new, "--baseline", base)


def test_baselines_that_a_glob_has_added_to_the_run_are_refused(check, made_up_run):
    new, first, second = made_up_run(noisy(13)), made_up_run(noisy(10)), made_up_run(noisy(10))
    second.write_text(second.read_text().replace('"ts": 17', '"ts": 18'))
    assert "several runs" in check(2, new, "--baseline", first, second)


def test_a_rank_that_is_missing_or_has_no_evidence_lets_nothing_pass(check, made_up_run, tmp_path):
    job = tmp_path / "job"
    job.mkdir()
    for rank, peak in enumerate([1000, None]):
        trace = json.loads(made_up_run(noisy(10), peak=peak).read_text())
        place = {"distributedInfo": {"rank": rank, "world_size": 2}}
        (job / f"{rank}.json").write_text(json.dumps(place | trace))
    assert "ranks that are traced" in check(UNDECIDED, job / "0.json", "--baseline", job)
    assert "a rank of it" in check(UNDECIDED, job, "--max-peak-memory", "1MB")


@pytest.mark.parametrize(("kernel_us", "status"), [(10, FAILED), (0.01, PASSED)])
def test_an_accepted_place_hides_no_other_that_would_fire(
    check, stepscope, made_up_run, tmp_path, kernel_us, status
):
    run, budget = made_up_run(noisy(10), kernels=2), tmp_path / "budget.toml"
    trace = json.loads(run.read_text())
    for category, change in [
        ("python_function", {"name": "head.py(7): forward"}),
        ("kernel", {"dur": kernel_us}),
    ]:
        events = [event for event in trace["traceEvents"] if event["cat"] == category]
        for event in events[-len(events) // 4 :]:
            event.update(change)
    run.write_text(json.dumps(trace))
    accept = '[[accept]]\nrule = "fp32-matmul"\nlocation = "{}"\n'.format
    budget.write_text('fail_on = ["fp32-matmul"]\n' + accept("model.py"))
    stepscope("report", run, "--json", tmp_path / "saved.json")
    for each in (run, tmp_path / "saved.json"):
        assert ("head.py:7" in check(status, each, "--budget", budget)) == (status == FAILED)
    budget.write_text(budget.read_text() + accept("head.py"))
    check(PASSED, run, "--budget", budget)


def test_a_long_run_is_judged_whole_before_and_after_import(check, stepscope, tmp_path):
    operators = {f"op{at}": 0.01 for at in range(24)}
    run = write_operators(tmp_path / "run.json", [1] * 12_000, **operators)
    trace = json.loads(run.read_text())
    step = [event for event in trace["traceEvents"] if event["name"] == "op0"][4_700]
    for at in range(20):  # One step goes through a tensor, and is no slower for it.
        name = "aten::item" if at % 2 else "aten::select"
        trace["traceEvents"].append(step | {"name": name, "ts": step["ts"] + at / 2, "dur": 0.25})
    trace["traceEvents"].remove(step)
    run.write_text(json.dumps(trace))
    stepscope("import", run, "-o", tmp_path / "run.sqlite")
    for each in (run, tmp_path / "run.sqlite"):
        any_loop = ["--threshold", "elementwise-indexing-share=0"]
        check(FAILED, each, "--fail-on", "elementwise-indexing", *any_loop)

    stepscope("report", tmp_path / "run.sqlite", "--json", tmp_path / "sample.json")
    assert "sample" in check(UNDECIDED, tmp_path / "sample.json", "--fail-on", "zero-grad-fill")


def test_a_job_that_failed_fails_the_check(check, stepscope, bin_dir, tmp_path):
    trace, job = tmp_path / "run.sqlite", f"sleep 1; {bin_dir}/tests/c_client train=20; exit 1"
    stepscope("record", "-o", trace, "--", "sh", "-c", job, status=1)
    stepscope("report", trace, "--json", tmp_path / "saved.json")
    for each in (trace, tmp_path / "saved.json"):
        assert "job did not succeed" in check(FAILED, each, "--max-peak-memory", "1GB")


def test_an_accepted_stall_hides_no_shorter_one(check, made_up_run, tmp_path):
    run, budget = made_up_run([*[10] * 30, 4000, *[10] * 30, 2000, 10, 10]), tmp_path / "b.toml"
    trace = json.loads(run.read_text())
    frames = [event for event in trace["traceEvents"] if event["cat"] == "python_function"]
    frames[30]["name"] = "save.py(3): save"
    run.write_text(json.dumps(trace))
    budget.write_text('fail_on = ["slow-step"]\n[[accept]]\nrule = "slow-step"\nlocation = "save"')
    assert "It is accepted at save.py:3" in check(FAILED, run, "--budget", budget)
