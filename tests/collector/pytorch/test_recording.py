"""What a recording of PyTorch holds."""

import json

import pytest

TRAINED_BYTES = 4 * (8 * 3 * 3 * 3 + 8 + 2 * (64 * 64 + 64))
FIXED_BYTES = 4 * (1800 * 64 + 64 + 64)


@pytest.fixture(scope="module")
def plain(record):
    return record("plain_loop.py")


def test_operators_have_shapes_costs_lines_and_modules(plain, sql, line_of):
    assert sql(
        plain.trace,
        "SELECT DISTINCT shapes, flops, module FROM spans WHERE name = 'aten::convolution'",
    ) == [
        {
            "shapes": "[[256,3,32,32],[8,3,3,3],[8],[],[],[],[],[],[]]",
            "flops": 2 * 256 * 8 * 15 * 15 * 27,
            "module": "Net.stem",
        }
    ]
    places = "SELECT DISTINCT file || ':' || line AS place FROM spans WHERE name = "
    for name, text in [("aten::relu", "relu()"), ("forward", '"forward"')]:
        assert sql(plain.trace, f"{places}'{name}'") == [{"place": line_of("plain_loop.py", text)}]


def test_backward_is_tied_to_forward(plain, sql):
    tied = """SELECT DISTINCT forward.name, back.module FROM spans AS back
        JOIN spans AS forward ON forward.sequence = back.sequence AND forward.kind = 'operator'
        WHERE back.name LIKE '%: AddmmBackward0' AND forward.module = back.module ORDER BY 2"""
    assert sql(plain.trace, tied) == [
        {"name": "aten::addmm", "module": f"Net.{path}"}
        for path in ("frozen", "layers.0", "layers.1")
    ]


def test_parameters_gradients_and_state_are_exact(plain):
    assert plain.peaks["parameter"] == TRAINED_BYTES + FIXED_BYTES
    assert plain.peaks["gradient"] == TRAINED_BYTES
    assert plain.peaks["optimizer_state"] == 2 * TRAINED_BYTES + 6 * 4
    assert plain.peaks["input"] == 2 * 256 * 3 * 32 * 32 * 4
    assert plain.peaks["unknown"] < 1000
    assert plain.rank["memory"][0]["categories"] == "inferred"


def test_the_vae_workload(record, reference_folder):
    run = record(reference_folder / "workloads" / "vae.py", "--steps", "3", "--batch", "8")
    assert len(run.rank["steps"]) == 3
    assert run.peaks["parameter"] == run.peaks["gradient"] == 13_806_428
    assert run.peaks["unknown"] < 0.05 * run.rank["memory"][0]["peak_bytes"]


def test_operator_counts_are_those_of_torch_profiler_which_still_works(record, sql):
    run = record("own_profiler.py")
    # Starting the profiler imports modules, and in some versions these run operators.
    query = """SELECT name, count(*) AS count FROM spans
        WHERE start_ns >= (SELECT start_ns FROM spans WHERE name = 'profiled')
        AND role IS NOT 'garbage_collection' GROUP BY name"""
    operators = {op["name"] for op in run.rank["ops"]}
    ours = {row["name"]: row["count"] for row in sql(run.trace, query) if row["name"] in operators}
    assert ours == json.loads(run.output) | {"backward": 3}


def test_a_killed_program_leaves_every_finished_step(record):
    run = record("plain_loop.py", "kill", status=-9)
    assert [step["number"] for step in run.rank["steps"]] == list(range(7))
    assert [issue["code"] for issue in run.report["health"]["issues"]] == ["unfinished"]
    assert {op["name"]: op["count"] for op in run.rank["ops"]}["aten::convolution"] == 8


@pytest.mark.parametrize(
    ("manner", "sources"),
    [
        ("two_optimizers", {"optimizer SGD": 6, "optimizer SGD #2": 6}),
        ("subclass", {"optimizer Clipping": 6}),
        ("closure", {"optimizer LBFGS": 6}),
        ("accumulation", {"loader": 18, "optimizer SGD": 6}),
        ("skipped_update", {"optimizer SGD": 6}),
        ("replaced_optimizer", {"optimizer SGD": 6}),
        ("only_batches", {"loader": 6}),
    ],
)
def test_steps(record, manner, sources):
    run = record("step_sources.py", manner)
    assert run.step_sources == sources
    assert len(run.rank["steps"]) == 6


def test_the_api_and_the_profilers_marks(record, unrecorded, sql, line_of):
    run = record("step_sources.py", "marks")
    assert run.step_sources == {"profiler.step": 6, "marks": 6}
    assert len(run.rank["steps"]) == 6
    assert [row["value"] for row in sql(run.trace, "SELECT value FROM counters")] == list(range(6))
    scopes = "SELECT file || ':' || line AS place FROM spans WHERE name = 'evaluate'"
    assert sql(run.trace, scopes) == 6 * [{"place": line_of("step_sources.py", ".scope(")}]
    assert unrecorded("step_sources.py", "marks") == ""


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_the_work_inside_workers(record, sql, line_of, start):
    run = record("slow_sample.py", "--start", start, "--slow", "0")
    made = """SELECT thread, file || ':' || line AS place, count(*) AS n FROM spans
        WHERE name = 'aten::full' GROUP BY 1, 2"""
    place = line_of("slow_sample.py", "torch.full")
    assert sql(run.trace, made) == [
        {"thread": f"loader {at}", "place": place, "n": 40} for at in range(2)
    ]
    assert run.peaks["parameter"] == 4 * 65
    assert run.report["health"]["complete"]


def test_a_worker_that_is_dismissed_at_work_is_no_crash(record):
    run = record("slow_sample.py", "--slow", "60", "--leave-at", "9")
    assert len(run.rank["steps"]) == 9
    assert run.report["health"]["issues"] == []
