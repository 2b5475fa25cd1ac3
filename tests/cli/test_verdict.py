"""The first screen, as the owner of a real trace reads it."""

import json

import pytest


@pytest.fixture
def real(reference_folder):
    return lambda name: sorted((reference_folder / "traces").glob(f"*/{name}*.json.gz"))


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("a100-alexnet", "cudaDeviceGetStreamPriorityRange takes 29.9 s"),
        ("a100-compile", "outside all operators"),
        ("a100-cupti", "The GPU's records are missing"),
        ("a100-tf32", "most of all after aten::item"),
        ("a100-tf32", "Start it with async_op=True"),
        ("h100", "while the GPU does earlier work"),
        ("v100-dlrm-8gpu-rank1", "It waits for indices from the host"),
        ("v100-dlrm", "Speed up rank 7"),
        ("vllm", "untraced GPU work 41%"),
        ("ddp-slow", "the shares of rank 1, the late one"),
    ],
)
def test_the_verdict_says_what_matters_and_fits_the_width(stepscope, real, name, words):
    text = stepscope("report", *real(name)).stdout
    assert words in " ".join(text.split())
    assert max(map(len, text.splitlines())) <= 100


def test_a_module_is_not_charged_with_the_exchange_of_gradients(report, real):
    (rank,) = report(*real("mi300"))["ranks"]
    in_modules = sum(module["own"]["gpu_ns"] for module in rank["modules"])
    assert 0 < in_modules < rank["communication"]["total_ns"] / 2


def test_a_fix_that_saves_nothing_says_so(stepscope, pytorch_trace):
    only_the_gpu = ["--threshold", "host-code-share=1"]
    text = stepscope("report", pytorch_trace(), "--what-if", "sgemm=2x", *only_the_gpu).stdout
    assert "no gain now  FP32 matmuls" in text
    assert "What if sgemm=2x: no change" in text


def test_a_trace_without_launches_says_that_savings_are_rough(stepscope, pytorch_trace):
    path = pytorch_trace()
    trace = json.loads(path.read_text())
    trace["traceEvents"] = [e for e in trace["traceEvents"] if e.get("cat") != "cuda_runtime"]
    path.write_text(json.dumps(trace))
    assert "savings are rough" in stepscope("report", path).stdout


def test_a_few_bytes_on_the_host_get_no_plot(stepscope, real):
    page = stepscope("report", *real("h100"), "--html", "-").stdout
    assert page.count('<figure data-chart="memory">') == 1
