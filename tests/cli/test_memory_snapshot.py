"""PyTorch's memory snapshots, as Python's own pickler writes them."""

import collections
import pickle

import pytest
from memory_snapshots import BACKWARD, FORWARD, LOOP, MIB, TORCH, Allocator, frames


@pytest.fixture
def dump(tmp_path):
    def write(data, protocol=4):
        path = tmp_path / "snapshot.pickle"
        path.write_bytes(pickle.dumps(data, protocol))
        return path

    return write


@pytest.fixture
def memory_of(dump, report):
    return lambda data: report(dump(data))["ranks"][0]["memory"][0]


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_stacks_give_categories_owners_and_steps(dump, report, protocol):
    result = report(dump(Allocator(reserved=160 * MIB).train(150).snapshot(), protocol))
    [rank] = result["ranks"]
    [memory] = rank["memory"]
    assert result["health"] == {"complete": True, "issues": []}
    assert (memory["device"], memory["categories"]) == ("cuda:0", "inferred")
    peaks = {"parameter": 10, "optimizer_state": 20, "temporary": 3, "activation": 100}
    peaks |= {"gradient": 11, "autograd_detail": 7, "unknown": 0}
    assert memory["peak_by_category"] == {name: size * MIB for name, size in peaks.items()}
    assert (memory["peak_bytes"], memory["peak_reserved_bytes"]) == (148 * MIB, 160 * MIB)
    largest = memory["largest_blocks"][0]
    assert (largest["location"], largest["operator"]) == ("model.py:41", "gelu")
    assert len(rank["steps"]) == 150
    assert [finding["rule"] for finding in result["findings"]] == ["memory-peak"]


def test_a_loss_that_is_written_out_is_known_by_its_function(dump, report):
    gpu = Allocator(reserved=420 * MIB)
    head = frames((TORCH + "nn/modules/linear.py", 9, "forward"), ("model.py", 50, "forward"), LOOP)
    loss = frames(("losses.py", 7, "my_cross_entropy"), LOOP)
    saved = [gpu.allocate(10 * MIB, FORWARD)]
    saved += [gpu.allocate(96 * MIB, stack) for stack in (head, loss, loss)]
    for block in reversed([*saved, gpu.allocate(96 * MIB)]):
        gpu.free(block)
    [finding] = report(dump(gpu.snapshot()))["findings"]
    assert (finding["evidence"]["option"], finding["location"]) == ("fused-loss", "losses.py:7")
    assert finding["saving_bytes"] == 4 * 90 * MIB


@pytest.mark.parametrize(
    ("file", "function", "category"),
    [
        ("distributed/fsdp/_flat_param.py", "_alloc_padded_unsharded_flat_param", "parameter"),
        ("distributed/fsdp/_fully_shard/_fsdp_param.py", "alloc_all_gather_outputs", "parameter"),
        ("nn/parameter.py", "__deepcopy__", "parameter"),
        ("nn/parallel/distributed.py", "_pre_forward", "gradient"),
    ],
)
def test_what_wrappers_make_in_a_pass_is_no_activation(memory_of, file, function, category):
    gpu = Allocator()
    gpu.allocate(MIB, frames((TORCH + file, 1, function)) + FORWARD[1:])
    assert memory_of(gpu.snapshot())["at_peak"][category] == MIB


def test_a_leak_and_an_idle_cache_are_found(dump, report):
    result = report(dump(Allocator(reserved=4096 * MIB).train(8, 5 * MIB, mark=True).snapshot()))
    findings = {finding["rule"]: finding for finding in result["findings"]}
    assert findings.keys() == {"memory-leak", "memory-fragmentation", "memory-peak"}
    assert result["findings"][-1]["rule"] == "memory-peak"
    assert findings["memory-leak"]["location"] == "model.py:77"
    assert findings["memory-leak"]["evidence"]["bytes_per_step"] == 5 * MIB
    assert [step["number"] for step in result["ranks"][0]["steps"]] == list(range(5, 13))


def test_what_came_before_the_history_is_worked_back(memory_of):
    gpu = Allocator(reserved=8000)
    gpu.allocate(1001)
    early = gpu.allocate(300)
    gpu.history.clear()
    gpu.record("segment_map", 6000, addr=1)
    gpu.allocate(20)
    gpu.free(early)
    gpu.record("segment_unmap", 2000, addr=1)
    gpu.record("segment_free", 500, addr=2)
    gpu.record("segment_alloc", 100, addr=3)
    gpu.record("an_action_of_the_future", 5)
    memory = memory_of(gpu.snapshot())
    assert (memory["peak_bytes"], memory["unseen_at_peak_bytes"]) == (1321, 1301)
    assert memory["peak_reserved_bytes"] == 10400
    assert memory["categories"] is None


def test_a_block_counts_until_other_streams_are_done_with_it(memory_of):
    gpu = Allocator()
    gpu.free(gpu.allocate(1000))
    completion = gpu.history.pop()
    gpu.allocate(10)
    assert memory_of(gpu.snapshot())["peak_bytes"] == 1000  # As if completions were skipped.
    gpu.history.append(completion)
    assert memory_of(gpu.snapshot())["peak_bytes"] == 1010


def test_segments_alone_tell_who_holds_memory_on_each_device(dump, report):
    first, second = Allocator().train(1), Allocator(device=3)
    second.allocate(700, FORWARD)
    [rank] = report(dump([first.segment(), second.segment()]))["ranks"]
    assert {each["device"]: each["peak_bytes"] for each in rank["memory"]} == {
        "cuda:0": 30 * MIB,
        "cuda:3": 700,
    }
    lines = rank["memory"][0]["lines_at_peak"]
    assert [line["location"] for line in lines] == ["train.py:24", "train.py:5"]


def test_the_format_of_2023_has_no_times_and_no_addresses_of_blocks(dump, report):
    used = {"size": 1024, "state": "active_allocated"}
    used["history"] = [{"addr": 5608, "real_size": 1000, "frames": FORWARD}]
    segment = {"device": 0, "address": 5096, "total_size": 2048}
    segment["blocks"] = [{"size": 512, "state": "inactive"}, used]
    history = [{"action": "alloc", "addr": 5096, "size": 9}]
    history += [{"action": "alloc", "addr": 5608, "size": 1000}]
    history += [{"action": "free", "addr": 5096, "size": 9}]
    result = report(dump({"segments": [segment], "device_traces": [history]}))
    [memory] = result["ranks"][0]["memory"]
    assert result["health"]["issues"] == []
    assert (memory["peak_bytes"], memory["unseen_at_peak_bytes"]) == (1009, 0)
    assert memory["lines_at_peak"][0]["location"] == "model.py:41"


def test_native_frames_name_the_operator_and_a_librarys_model_is_the_module(memory_of):
    gpu = Allocator()
    model = "C:\\env\\Lib\\site-packages\\models\\llama.py"
    native = [("??", 0, f"at::_ops::{name}::call(int)") for name in ("empty", "mul_Tensor")]
    gpu.allocate(9, frames(*native, (model, 7, "forward"), ("C:\\run\\go.py", 3, "<module>")))
    [block] = memory_of(gpu.snapshot())["largest_blocks"]
    assert (block["operator"], block["module"]) == ("aten::mul", "llama.py:7")
    assert block["location"] == "C:/run/go.py:3"


def test_annotated_updates_end_the_steps_of_a_fused_optimizer(dump, report):
    gpu = Allocator()
    for _ in range(3):
        gpu.free(gpu.allocate(MIB, FORWARD), BACKWARD)
        for name in ("Optimizer.step#Adam.step", "Optimizer.step#SGD.step"):
            gpu.annotate("START", name)
            gpu.annotate("END", name)
    [rank] = report(dump(gpu.snapshot()))["ranks"]
    assert [step["duration_ns"] for step in rank["steps"][1:]] == [700_000] * 2
    assert [op["count"] for op in rank["ops"]] == [3, 3]


def test_running_out_of_memory_is_told_first(dump, stepscope, memory_of):
    gpu = Allocator(reserved=100 * MIB)
    gpu.allocate(60 * MIB, frames((TORCH + "utils/data/dataloader.py", 1, "__next__"), LOOP))
    gpu.record("oom", 30 * MIB, FORWARD, device_free=0)
    memory = memory_of(gpu.snapshot())
    assert memory["at_peak"]["input"] == memory["peak_bytes"] == 60 * MIB
    expected = {"count": 1, "requested_bytes": 30 * MIB, "location": "model.py:41"}
    assert memory["out_of_memory"].items() >= expected.items()
    text = " ".join(stepscope("report", dump(gpu.snapshot())).stdout.split())
    assert "cuda:0 ran out of memory. A request for 30.0 MiB by gelu at model.py:41" in text
    assert "in pieces" in text


def test_a_snapshot_that_is_cut_off_keeps_its_first_steps(dump, report):
    path = dump(Allocator().train(400).snapshot())
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    result = report(path)
    assert [issue["code"] for issue in result["health"]["issues"]] == ["truncated"]
    assert 190 < len(result["ranks"][0]["steps"]) < 210
    assert result["ranks"][0]["memory"][0]["peak_bytes"] == 148 * MIB


def test_nonsense_and_endless_sharing_are_counted_and_left_out(dump, report):
    gpu = Allocator()
    gpu.allocate(5, frames(("a.py", 1, "f" * 5000), (TORCH + "x.py", 1, "g")))
    gpu.allocate(6, frames((TORCH + "x.py", 1, "g" * 5000)))
    data = gpu.snapshot()
    gpu.history += [None, data, {"action": "alloc", "addr": 1, "size": 1 << 62}]
    data["segments"] = data["segments"] * 3 + [{"device": 256, "total_size": 1}]
    data["device_traces"] *= 2
    result = report(dump(data))
    [memory] = result["ranks"][0]["memory"]
    assert [(each["code"], each["count"]) for each in result["health"]["issues"]] == [
        ("dropped", 7)
    ]
    assert memory["peak_bytes"] == 11
    assert len(memory["largest_blocks"][0]["operator"]) == 1024


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (collections.OrderedDict(weight=[1.0]), "Python objects"),
        ({"segments": [{"text": "hello"}]}, "other data"),
        (Allocator().train(1).snapshot() | {"note": "x" * (9 * MIB)}, "a value of more than"),
    ],
)
def test_other_pickles_are_refused(dump, stepscope, data, words):
    assert words in stepscope("report", dump(data), status=2).stderr


def test_it_says_nothing_of_where_the_time_went(dump, stepscope):
    text = stepscope("report", dump(Allocator().train(3, mark=True).snapshot())).stdout
    assert "memory only   3 steps" in text
    assert "host work" not in text
