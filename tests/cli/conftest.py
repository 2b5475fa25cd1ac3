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


def reading(name, pid, time_us, **arguments):
    return {
        "ph": "M",
        "name": f"stepscope_{name}",
        "pid": pid,
        "tid": pid,
        "ts": time_us,
        "args": arguments,
    }


@pytest.fixture
def sampled_trace(stepscope, tmp_path):
    """Write a trace of 20 steps of 100 ms, with the samples and counters of a loop and a worker.

    In each step the loop runs an operator for 20 ms, and then its own function for 80 ms. It uses
    one core, and the worker half of one.
    """

    def write(function="log", file="/job/train.py"):
        stacks = [
            (100, 0, 20, "running", f"/env/site-packages/torch/ops.py(5): mm\n{file}(2): main"),
            (100, 20, 80, "running", f"{file}(7): {function}\n{file}(3): main"),
            (200, 0, 100, "sleeping", "/job/data.py(41): decode"),
        ]
        events = [
            {"ph": "M", "name": "thread_name", "pid": pid, "tid": pid, "args": {"name": name}}
            for pid, name in ((100, "main"), (200, "worker"))
        ]
        for number in range(21):
            start = 1_700_000_000_000_000 + 100_000 * number
            for pid, cores in ((100, 1), (200, 0.5)):
                value = number * cores * 1e8
                events.append(
                    reading("reading", pid, start, counter="cpu_time", unit="ns", value=value)
                )
            clock = {"counter": "gpu_clock", "unit": "MHz", "gpu": 1, "value": 1400 + number}
            events.append(reading("reading", 100, start, **clock))
            if number == 20:
                break
            step = {"stepscope step": {"number": number, "checkpoint_ns": 0}}
            events.append(complete("user_annotation", "step", start, 100_000, **step))
            events.append(complete("cpu_op", "aten::mm", start, 20_000))
            for stack, (pid, from_ms, length_ms, state, frames) in enumerate(stacks):
                time = {"duration_ns": length_ms * 10**6, "weight_ns": length_ms * 10**6}
                facts = {"count": length_ms // 10, "state": state, "holds_gil": stack == 1, **time}
                start_us = start + 1000 * from_ms
                events.append(reading("sample", pid, start_us, stack=stack, frames=frames, **facts))
        own = {
            "version": 1,
            "process": {"process_end_ns": "3000000000", "setting num_threads": "4"},
            "helpers": [{"pid": 200, "process": {"loader_worker": "1"}}],
        }
        (tmp_path / "sampled.json").write_text(
            json.dumps({"stepscope": own, "traceEvents": events})
        )
        stepscope("import", tmp_path / "sampled.json", "-o", tmp_path / "sampled.sqlite")
        return tmp_path / "sampled.sqlite"

    return write


@pytest.fixture
def made_up_run(tmp_path):
    numbers = itertools.count()
    return lambda *times, **more: write_run(tmp_path / f"run{next(numbers)}.json", *times, **more)
