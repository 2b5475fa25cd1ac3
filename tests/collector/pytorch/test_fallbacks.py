"""What is left when the bridge cannot be had or a hook fails."""

from pathlib import Path


def omission(run):
    (issue,) = run.report["health"]["issues"]
    assert issue["code"] == "omitted"
    assert run.errors.count(issue["message"]) == 1
    return issue["message"]


def script(path, text):
    path.write_text(f"#!/bin/bash\n{text}\n")
    path.chmod(0o755)
    return str(path)


def test_without_a_compiler_steps_the_loader_and_compiles_are_recorded(record, tmp_path, line_of):
    bare = {"CXX": "no-such-compiler", "STEPSCOPE_CACHE_DIR": str(tmp_path)}
    run = record("slow_sample.py", **bare)
    assert "no-such-compiler" in omission(run)
    assert len(run.rank["steps"]) == 80
    finding = run.report["findings"][run.rules_that_fire.index("loader-head-of-line")]
    assert finding["location"] == line_of("slow_sample.py", "enumerate(loader)")
    assert run.report["rules"]["memory-leak"] == "not-checked"
    assert record("rotation.py", "number", **bare).report["totals"]["recompiles"] == 7


def test_a_bridge_that_does_not_compile_is_tried_once_in_a_job(record, tmp_path):
    tries = tmp_path / "tries"
    compiler = script(
        tmp_path / "c++",
        f'[[ $* != *-lstepscope_probe* || $* == *c10_cuda* ]] || echo >>"{tries}"; exit 1',
    )
    run = record("two_ranks.py", "spawn", CXX=compiler, STEPSCOPE_CACHE_DIR=str(tmp_path))
    assert "does not compile" in omission(run)
    assert tries.read_text() == "\n"
    assert [len(rank["steps"]) for rank in run.report["ranks"]] == [16, 16]


def test_operators_are_recorded_where_the_hook_on_collectives_does_not_compile(record, tmp_path):
    compiler = script(tmp_path / "c++", 'exec g++ "$@" -O0 "-DCollectiveKernel=1"')
    run = record("two_ranks.py", "spawn", CXX=compiler, STEPSCOPE_CACHE_DIR=str(tmp_path))
    assert {each["cause"] for each in run.report["health"]["issues"]} == {
        "collectives-not-recorded"
    }
    for rank in run.report["ranks"]:
        assert len(rank["steps"]) == 16
        assert any(op["name"].startswith("aten::") for op in rank["ops"])


def test_a_bridge_that_crashes_never_reaches_the_program(record, tmp_path):
    (tmp_path / "crash.c").write_text("__attribute__((constructor)) void f() { __builtin_trap(); }")
    build = f'gcc -shared -fPIC "{tmp_path}/crash.c" -o bridge.so'
    run = record(
        "plain_loop.py", CXX=script(tmp_path / "c++", build), STEPSCOPE_CACHE_DIR=str(tmp_path)
    )
    assert "does not work" in omission(run)
    assert len(run.rank["steps"]) == 12


def test_processes_that_start_together_build_once_and_need_no_headers_of_python(
    stepscope, report, python, environment, tmp_path
):
    compiler = script(tmp_path / "c++", '[[ $* != */include/python3* ]] && exec g++ "$@"')
    variables = environment | {"CXX": compiler, "STEPSCOPE_CACHE_DIR": str(tmp_path)}
    loop = Path(__file__).parent / "programs" / "plain_loop.py"
    both = ["bash", "-c", 'RANK=0 "$@" & RANK=1 "$@" && wait $!', "bash", python, loop]
    done = stepscope("record", "-o", tmp_path / "run.sqlite", "--", *both, env=variables)
    assert done.stderr.count("building the bridge") == 1
    assert "not recorded" not in done.stderr
    for rank in report(tmp_path / "run.sqlite")["ranks"]:
        assert {op["name"]: op["count"] for op in rank["ops"]}["aten::convolution"] == 12


def test_a_hook_that_fails_is_turned_off_and_noted(record):
    run = record("broken_hook.py")
    assert run.output == "done\n"
    assert "held batches, after AttributeError" in omission(run)
    assert run.step_sources == {"loader": 5, "optimizer SGD": 5}
