"""Whole programs with --device cuda, on the host rig."""

import os
import re
import struct
import subprocess

import pytest

TINY = ["--size", "tiny", "--steps", "5", "--batch", "2", "--threads", "1"]


def losses(done):
    assert done.returncode == 0, done.stderr
    return [float(loss) for loss in re.findall(r"loss (\S+)", done.stdout)]


@pytest.fixture(scope="session")
def on_rig(bin_dir):
    """Run a sample, with these settings in its environment."""

    def run(name, *arguments, **settings):
        return subprocess.run(
            [bin_dir / "tests" / "on_rig", bin_dir / "samples" / name, *arguments],
            capture_output=True,
            text=True,
            timeout=300,
            check=False,
            env={**os.environ, **settings},
        )

    return run


@pytest.mark.parametrize(
    ("name", "options", "tolerance"),
    [
        ("gpt", ["--precision", "fp32"], 2e-4),
        ("gpt", ["--precision", "f16"], 1e-2),
        ("vae", ["--prune", "--workers", "1"], 2e-4),
    ],
)
def test_a_sample_has_the_losses_of_the_cpu(on_rig, name, options, tolerance):
    wanted = losses(on_rig(name, *TINY, *options))
    assert len(wanted) == 5
    done = on_rig(name, *TINY, *options, "--device", "cuda", STEPSCOPE_CUDA_CACHE="0")
    assert losses(done) == pytest.approx(wanted, abs=tolerance)
    assert done.stdout.splitlines()[-1].startswith("median step")


@pytest.mark.parametrize(("name", "options"), [("gpt", []), ("vae", ["--rotate-tensor"])])
def test_a_cuda_graph_changes_no_loss(on_rig, name, options):
    done = on_rig(name, *TINY, *options, "--device", "cuda", "--cuda-graph")
    assert losses(done) == pytest.approx(losses(on_rig(name, *TINY, *options)), abs=2e-4)
    assert "without a CUDA graph" not in done.stderr


def test_the_classifier_scores_as_on_the_cpu(on_rig, tmp_path):
    images = struct.pack(">4I", 0x803, 4, 4, 4) + bytes(pixel * 37 % 256 for pixel in range(64))
    for part in ["train", "t10k"]:
        (tmp_path / f"{part}-images-idx3-ubyte").write_bytes(images)
        (tmp_path / f"{part}-labels-idx1-ubyte").write_bytes(
            struct.pack(">2I4B", 0x801, 4, 0, 1, 1, 0)
        )
    options = ["--data", tmp_path, "--steps", "2", "--batch", "4"]
    host, gpu = (on_rig("classifier", *options, "--device", device) for device in ["cpu", "cuda"])
    assert losses(gpu) == pytest.approx(losses(host), abs=1e-3)
    assert gpu.stdout.splitlines()[-2] == host.stdout.splitlines()[-2]


@pytest.fixture
def on_two_gpus(mpirun, bin_dir):
    rig = ["env", "STEPSCOPE_RIG_DEVICES=2", bin_dir / "tests" / "on_rig"]
    return lambda program, *arguments: mpirun(*rig, bin_dir / program, *arguments)


def test_the_tests_of_ranks_pass_on_two_gpus(on_two_gpus):
    done = on_two_gpus("tests/distributed_cuda_test", "--gtest_brief=1")
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.count("[  PASSED  ] 2 tests") == 2


def test_two_ranks_on_nccl_have_the_losses_of_two_on_mpi(on_two_gpus):
    wanted = losses(on_two_gpus("samples/gpt", *TINY))
    done = on_two_gpus("samples/gpt", *TINY, "--device", "cuda")
    assert losses(done) == pytest.approx(wanted, abs=2e-4)


def test_two_ranks_on_one_gpu_end_with_the_reason(on_two_gpus):
    done = on_two_gpus("samples/gpt", *TINY, "--device", "cuda:0")
    assert done.returncode == 2
    assert "gpt: broadcast: ncclCommInitRank failed" in done.stderr


@pytest.mark.parametrize(
    ("device", "settings", "reason"),
    [
        ("cuda", {"STEPSCOPE_RIG_DEVICES": "0"}, "--device cuda: .* no GPU"),
        ("cuda:1", {"STEPSCOPE_RIG_DEVICES": "1"}, "--device cuda:1: the last GPU is cuda:0"),
        ("cuda", {"STEPSCOPE_RIG_MEMORY": "4096"}, "move_to: to: cuda:0 is out of memory: .*"),
    ],
)
def test_a_gpu_that_cannot_serve_is_refused_in_one_line(on_rig, device, settings, reason):
    done = on_rig("gpt", *TINY, "--device", device, **settings)
    assert done.returncode == 2
    assert re.search(rf"^gpt: {reason}\n\Z", done.stderr, re.MULTILINE), done.stderr


def test_a_gpu_that_no_architecture_fits_gets_a_warning(on_rig):
    done = on_rig(
        "gpt", "--size=tiny", "--steps=1", "--device", "cuda", STEPSCOPE_RIG_CAPABILITY="6.1"
    )
    assert re.search(r"cuda:0 is an sm_61, .* cannot run on it. Add 61 to", done.stderr)


def test_a_plug_in_that_does_not_load_is_named(bin_dir, tmp_path):
    (tmp_path / "libstepscope_cuda.so").write_text("no library")
    command = [bin_dir / "samples" / "gpt", "--device", "cuda"]
    settings = {"STEPSCOPE_PLUGIN_PATH": tmp_path}
    done = subprocess.run(command, env=settings, capture_output=True, text=True, check=False)
    assert done.returncode == 2
    assert f"the CUDA plug-in does not load ({tmp_path}/libstepscope_cuda.so: " in done.stderr


@pytest.mark.parametrize(
    "command", [["stepscope", "--help"], ["samples/gpt", *TINY], ["samples/vae", *TINY]]
)
def test_a_program_on_the_cpu_loads_no_cuda_library(bin_dir, command):
    program, *arguments = command
    done = subprocess.run(
        [bin_dir / program, *arguments],
        env={"LD_DEBUG": "files"},
        capture_output=True,
        text=True,
        check=True,
    )
    loaded = set(re.findall(r"file=(?:\S*/)?(lib[\w+-]+)", done.stderr))
    assert "libc" in loaded
    assert not [name for name in loaded if re.search(r"libcu|libnv|nccl|_cuda", name)]
