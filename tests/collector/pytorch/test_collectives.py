"""Collectives over gloo have their group, number, peer, size and line."""

import pytest

PROGRAM = "collectives.py"


@pytest.fixture(scope="module")
def run(record):
    return record(PROGRAM)


def calls(sql, trace, columns, condition):
    query = f"SELECT {columns} FROM collectives WHERE {condition} ORDER BY name = 'send', sequence"
    return [tuple(row.values()) for row in sql(trace, query)]


@pytest.mark.parametrize("rank", [0, 1, 2])
def test_every_way_of_calling_is_numbered_alike_on_all_ranks(run, sql, rank):
    found = calls(sql, run.trace, "sequence, name, bytes", f"rank = {rank} AND process_group = '0'")
    assert found == [
        (1, "all_reduce", 4 * 11),
        (2, "broadcast", 8 * 12),
        (3, "all_gather", 4 * 13),
        (4, "reduce_scatter", 4 * 42),
        (5, "all_to_all", 4 * 15),
        (6, "all_reduce", 4 * 16),
        (7, "all_reduce", 4 * 17),
        (8, "all_reduce", 4 * 19),
        (9, "monitored_barrier", 0),
        (10, "all_reduce", 4 * 20),
        (11, "all_gather", 8),
        (12, "all_gather", 5),
        (13, "barrier", 0),
    ]
    assert sql(run.trace, "SELECT * FROM health") == []


def test_a_collective_on_gloos_thread_has_the_line_that_asked_for_it(run, sql, line_of):
    some = "rank = 1 AND process_group = '0' AND sequence IN (1, 6, 12)"
    assert calls(sql, run.trace, "file || ':' || line", some) == [
        (line_of(PROGRAM, mark),) for mark in ("# plain", "# functional", "# objects")
    ]


def test_both_ends_of_a_transfer_have_its_number_and_route(run, sql):
    def transfers(rank, name):
        columns = "sequence, elements, group_rank, peer"
        return calls(sql, run.trace, columns, f"rank = {rank} AND name = '{name}'")

    sizes = list(enumerate([22, 23, 24, 25], start=1))
    assert transfers(0, "send") == [(*each, 0, 1) for each in sizes]
    assert transfers(2, "recv") == [(*each, 1, 0) for each in sizes]
    assert transfers(2, "send") == [(1, 24, 1, 0)]
    assert transfers(0, "recv") == [(1, 24, 0, 1)]


def test_a_receive_and_its_wait_last_until_the_data_is_there(run, sql, line_of):
    at_line = f"rank = 2 AND file || ':' || line = '{line_of(PROGRAM, '# early')}'"
    query = "SELECT role, start_ns + duration_ns AS end_ns FROM spans WHERE role LIKE 'collective%'"
    ends = {row["role"]: row["end_ns"] for row in sql(run.trace, f"{query} AND {at_line}")}
    ((sent_ns,),) = calls(sql, run.trace, "start_ns", "name = 'send' AND elements = 22")
    assert sent_ns - 20e6 < ends["collective"] <= ends["collective_wait"]


def test_a_transfer_that_is_waited_for_late_does_not_cover_the_work_between(run, sql):
    # A wait that loses its core looks as if it had blocked, but hardly on both ranks.
    assert min(calls(sql, run.trace, "duration_ns", "elements = 25")) < (100e6,)


def test_each_rank_describes_the_groups_that_it_is_in(run, sql):
    def groups(rank):
        query = f"SELECT name, description, ranks FROM process_groups WHERE rank = {rank}"
        return sorted(tuple(row.values()) for row in sql(run.trace, query))

    worlds = [("0", "mesh_tp", "0-2"), ("0#2", "default_pg", "0-2")]
    assert groups(1) == worlds
    assert groups(2) == [*worlds, ("1", "ends", "0-2/2")]
    remade = "rank = 0 AND elements = 31"
    assert calls(sql, run.trace, "process_group, sequence", remade) == [("0#2", 1)]


def test_an_export_keeps_groups_and_numbers(run, sql, stepscope, tmp_path):
    exported, again = tmp_path / "rank.json", tmp_path / "again.sqlite"
    stepscope("export", run.trace, "--format", "chrome", "--rank", 2, "-o", exported)
    stepscope("import", exported, "-o", again)
    for query in (
        "SELECT name, process_group, sequence, peer FROM collectives WHERE rank = 2",
        "SELECT name, description, ranks FROM process_groups WHERE rank = 2",
    ):
        ordered = f"{query} ORDER BY 1, 2, 3"
        assert sql(again, ordered) == sql(run.trace, ordered)


def test_a_subclass_of_work_can_still_call_the_wait_of_its_base(run):
    # In some releases, gloo prints lines of its own.
    assert run.output.count("Operation timed out!") == 3


def test_health_says_if_collectives_cannot_be_seen(record, sql):
    run = record("intercepted_collectives.py")
    assert sql(run.trace, "SELECT cause FROM health") == [{"cause": "collectives-not-recorded"}]


@pytest.mark.parametrize(
    ("wrapper", "call", "hooks"),
    [
        ("ddp", "DistributedDataParallel(", "(DDP's hooks)"),
        ("fsdp1", "FullyShardedDataParallel(", "(FSDP's hooks)"),
        ("fsdp2", "fully_shard(model", "(FSDP's hooks)"),
        ("tensor_parallel", "parallelize_module(", "(redistribution)"),
        ("pipeline", "Schedule1F1B(", None),
    ],
)
def test_a_wrapper_is_noted_with_its_line_and_owns_its_hooks(
    record, sql, line_of, torch_release, wrapper, call, hooks
):
    if torch_release in {"fsdp2": [(2, 6)], "pipeline": [(2, 6), (2, 7), (2, 9)]}.get(wrapper, []):
        pytest.skip(f"this PyTorch's own {wrapper} fails or hangs on a CPU")
    run = record("wrapped_ranks.py", wrapper)
    query = "SELECT key, value FROM source_metadata WHERE key GLOB 'wrapper *' OR key = 'pipeline'"
    noted = {row["key"]: row["value"] for row in sql(run.trace, query)}
    assert noted.pop(f"wrapper {wrapper}") == line_of("wrapped_ranks.py", call)
    assert noted == ({} if hooks else {"pipeline": "Schedule1F1B\n2\n4"})
    lacking = "SELECT * FROM collectives WHERE sequence IS NULL OR line IS NULL"
    assert sql(run.trace, lacking) == []
    paths = {module["path"] for module in run.rank["modules"]}
    assert {path for path in paths if path.startswith("(")} == ({hooks} if hooks else set())
    assert not any("_fsdp_wrapped_module" in path for path in paths)
