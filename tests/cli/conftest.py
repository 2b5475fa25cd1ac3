import itertools
import json

import pytest
from made_up_runs import write_run


def complete(category, name, start_us, duration_us, **arguments):
    place = {"pid": 0, "tid": 7} if category == "kernel" else {"pid": 100, "tid": 100}
    return dict(
        ph="X", cat=category, name=name, ts=start_us, dur=duration_us, args=arguments, **place
    )


def step_events(number, operator):
    start = 1_700_000_000_000_000 + 1000 * number
    link = {"External id": number, "correlation": 100 + number}
    memory = {"Device Type": 1, "Device Id": 0, "Addr": number, "Bytes": 512}
    return [
        complete("user_annotation", f"ProfilerStep#{number}", start, 900 + number),
        complete("python_function", "model.py(41): forward", start + 5, 100),
        complete("cpu_op", operator, start + 10, 50, **{"External id": number}),
        complete("cuda_runtime", "cudaLaunchKernel", start + 20, 5, **link),
        complete("kernel", "ampere_sgemm_64x64_nn", start + 30, 400, device=0, stream=7, **link),
        {"ph": "i", "name": "[memory]", "pid": 100, "tid": 100, "ts": start + 15, "args": memory},
    ]


@pytest.fixture
def pytorch_trace(tmp_path):
    """Write a trace of three steps on an A100, each with one FP32 matmul."""

    def write(name="trace.json", rank=0, operator="aten::mm"):
        gpu = {"id": 0, "name": "NVIDIA A100", "computeMajor": 8, "computeMinor": 0}
        events = [event for number in (1, 2, 3) for event in step_events(number, operator)]
        trace = {
            "deviceProperties": [gpu],
            "distributedInfo": {"rank": rank},
            "traceEvents": events,
        }
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(json.dumps(trace))
        return path

    return write


@pytest.fixture
def made_up_run(tmp_path):
    numbers = itertools.count()
    return lambda *times, **more: write_run(tmp_path / f"run{next(numbers)}.json", *times, **more)
