import array
import json
import re

import pytest

SAMPLES = ["vae", "gpt", "classifier"]


def losses(done):
    return [float(loss) for loss in re.findall(r"loss (\S+)", done.stdout)]


@pytest.mark.parametrize("name", SAMPLES)
def test_a_sample_trains_saves_and_ends_with_its_median_step(sample, tmp_path, name):
    options = ["--steps", 3, "--batch", 2, "--threads", 1, "--device", "cpu"]
    done = sample(name, *options, "--save", tmp_path / "model.safetensors")
    assert len(losses(done)) == 3
    assert re.fullmatch(r"median step \d+\.\d\d ms", done.stdout.splitlines()[-1])
    assert b'"optimizer.0.exp_avg"' in (tmp_path / "model.safetensors").read_bytes()


@pytest.mark.parametrize("name", SAMPLES)
def test_cuda_without_a_gpu_is_refused_in_one_sentence(refusal, monkeypatch, name):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    reasons = "no NVIDIA driver is installed|no GPU|no CUDA plug-in"
    assert re.fullmatch(rf"{name}: --device cuda: .*({reasons})", refusal(name, "--device", "cuda"))


@pytest.mark.parametrize(
    ("option", "value", "named"),
    [
        ("--steps", "0", "--steps"),
        ("--batch", "many", "--batch"),
        ("--threads", "-1", "--threads"),
        ("--device", "abacus", "abacus"),
        ("--device", "meta", "meta"),
        ("--size", "huge", "--size"),
        ("--cuda-graph", "--compile", "needs --device cuda"),
        ("--workers", "-1", "--workers"),
        ("--precision", "f8", "--precision"),
        ("--prune", "2", "--prune"),
        ("--colour", "red", "--colour"),
    ],
)
def test_a_bad_option_is_named(refusal, option, value, named):
    assert named in refusal("vae", option, value)


def test_the_seed_decides_the_run(sample):
    first, again, other = (losses(sample("gpt", "--steps", 3, "--seed", n)) for n in [1, 1, 2])
    assert first == again != other


@pytest.mark.parametrize("name", SAMPLES)
def test_workers_change_no_loss(sample, name):
    alone, helped = (sample(name, "--steps", 3, "--batch", 2, "--workers", n) for n in [0, 2])
    assert losses(alone) == losses(helped)


@pytest.mark.parametrize("name", ["vae", "gpt"])
@pytest.mark.parametrize("precision", ["tf32", "bf16", "f16"])
def test_every_precision_trains_alike(sample, name, precision):
    exact, rough = (
        losses(sample(name, "--steps", 4, "--batch", 2, "--precision", chosen))
        for chosen in ["fp32", precision]
    )
    assert rough == pytest.approx(exact, rel=0.03)


@pytest.mark.parametrize("precision", ["fp32", "tf32"])
def test_the_matmul_precision_reaches_every_kernel(sample, monkeypatch, precision):
    monkeypatch.setenv("ONEDNN_VERBOSE", "profile_exec")
    log = sample("vae", "--steps", 1, "--batch", 2, "--precision", precision).stdout
    calls = re.findall(r",exec,cpu,(matmul|convolution),(.*)", log)
    assert {(kernel, "fpmath:tf32" in details) for kernel, details in calls} == {
        ("matmul", precision == "tf32"),
        ("convolution", precision == "tf32"),
    }


@pytest.mark.parametrize(
    ("options", "pruned"), [([], 0), (["--prune"], 0.5), (["--prune", 0.8], 0.8)]
)
def test_vae_prunes_the_share_that_it_is_given(sample, tmp_path, options, pruned):
    sample("vae", *options, "--steps", 4, "--batch", 2, "--save", tmp_path / "model")
    saved = (tmp_path / "model").read_bytes()
    start = 8 + int.from_bytes(saved[:8], "little")
    weights = array.array("f")
    for name, entry in json.loads(saved[8:start]).items():
        if name.endswith(".weight"):
            weights.frombytes(saved[start:][slice(*entry["data_offsets"])])
    assert weights.count(0) / len(weights) == pytest.approx(pruned, abs=1e-5)


def test_gpt_learns_a_file_of_any_bytes(sample, tmp_path):
    (tmp_path / "text").write_bytes("αβγ\0".encode() * 20)
    assert losses(sample("gpt", "--steps", 100, "--text", tmp_path / "text"))[-1] < 0.5


def test_gpt_says_why_it_cannot_use_a_file(refusal, tmp_path):
    (tmp_path / "short").write_text("Too short.")
    assert "10 bytes" in refusal("gpt", "--text", tmp_path / "short")
    assert "absent: No such file" in refusal("gpt", "--text", tmp_path / "absent")
    assert "Is a directory" in refusal("gpt", "--text", tmp_path)
