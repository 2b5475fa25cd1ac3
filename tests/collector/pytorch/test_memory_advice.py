"""The advice on memory, and the categories of what wrappers hold, on real PyTorch."""

import pytest

TORCHRUN = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"]
TORCHRUN += ["--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
MIB = 1 << 20


def test_checkpoints_give_the_promised_peak(record, line_of):
    memory = record("memory_cures.py", "transformer", "4").rank["memory"][0]
    options = {option["name"]: option for option in memory["options"]}
    assert memory["batch"] == 4
    assert memory["largest_batch"] > 4
    assert options["fused-loss"]["location"] == line_of("memory_cures.py", "cross_entropy(")
    assert options["fused-attention"]["location"] == line_of("memory_cures.py", ".softmax(")
    option = options["activation-checkpoints"]
    assert "Net.blocks.*" in option["fix"]
    assert option["cost_ns_per_step"] > 0
    cured = record("memory_cures.py", "transformer", "4", option["name"]).rank["memory"][0]
    assert option["peak_bytes"] == pytest.approx(cured["peak_bytes"], rel=0.05)
    assert option["name"] not in [each["name"] for each in cured["options"]]


def test_buckets_gathered_weights_and_averages_are_the_models(record, sql, torch_release):
    if torch_release < (2, 7):
        pytest.skip("this PyTorch's own fsdp2 fails on a CPU")
    run = record("wrapped_weights.py", launcher=TORCHRUN)
    # Each layer's weights take 1 MiB, and all activations together a few KiB.
    for rank in run.report["ranks"]:
        peaks = rank["memory"][0]["peak_by_category"]
        assert peaks["activation"] + peaks["input"] < MIB / 4
        assert peaks["parameter"] >= 16 * MIB
        assert peaks["gradient"] >= 8 * MIB
