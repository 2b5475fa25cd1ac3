"""PyTorch traces whose steps take as long as a test says."""

import json
import random


def noisy(median_ms, steps=100, noise=0.01, correlation=0.0, seed=0):
    generator = random.Random(seed)
    times, drift = [], 0
    for _ in range(steps):
        drift = correlation * drift + generator.gauss(0, noise * (1 - correlation**2) ** 0.5)
        times.append(median_ms * (1 + drift))
    return times


def write_operators(path, speeds, **times_ms):
    """In each step every operator takes its time, stretched by that step's entry in `speeds`."""
    events, now = [], 1_700_000_000_000_000
    for number, speed in enumerate(speeds):
        lengths = {name: round(1000 * ms * speed) for name, ms in times_ms.items()}
        step = {"ph": "X", "pid": 1, "tid": 1, "ts": now, "dur": sum(lengths.values())}
        events.append(step | {"cat": "user_annotation", "name": f"ProfilerStep#{number}"})
        for name, length in lengths.items():
            inputs = {"Input Dims": [[64, 32]], "Input type": ["float"]}
            events.append(
                step | {"cat": "cpu_op", "name": name, "ts": now, "dur": length, "args": inputs}
            )
            now += length
    path.write_text(json.dumps({"schemaVersion": 1, "traceEvents": events}))
    return path


def write_run(path, times_ms, *, cause="aten::mm", batch=64, kernels=0, peak=None, gpu="A100"):
    """Each step has 5 ms of aten::relu, and the rest of its time is in `cause`."""
    events, now = [], 1_700_000_000_000_000

    def add(category, name, start, duration, place=(1, 1), **arguments):
        times = {"ts": round(start), "dur": round(duration), "pid": place[0], "tid": place[1]}
        events.append({"ph": "X", "cat": category, "name": name, "args": arguments} | times)

    for number, time_ms in enumerate(times_ms):
        length = round(1000 * time_ms)
        inputs = {"Input Dims": [[batch, 32]], "Input type": ["float"], "Sequence number": number}
        add("user_annotation", f"ProfilerStep#{number}", now, length)
        add("cpu_op", "aten::relu", now, 5000, **inputs)
        add("python_function", "my model.py(41): forward", now + 5000, length - 5000)
        add("cpu_op", cause, now + 5001, length - 5002)
        for at in range(kernels):
            link = {"correlation": 1000 * number + at + 1}
            add("cuda_runtime", "cudaLaunchKernel", now + 5010 + 20 * at, 5, **link)
            gpu_place = {"place": (0, 7), "device": 0, "stream": 7}
            add("kernel", "ampere_sgemm_64x64_nn", now + 5020 + 20 * at, 10, **gpu_place, **link)
        for offset, size in [(10, peak), (20, -peak)] if peak else []:
            block = {"Device Type": int(kernels > 0), "Device Id": 0, "Addr": 1, "Bytes": size}
            instant = {"ph": "i", "name": "[memory]", "pid": 1, "tid": 1, "ts": now + offset}
            events.append(instant | {"args": block})
        now += length
    device = {"id": 0, "name": f"NVIDIA {gpu}", "computeMajor": 8, "computeMinor": 0}
    properties = {"deviceProperties": [device]} if kernels else {}
    path.write_text(json.dumps({"schemaVersion": 1, **properties, "traceEvents": events}))
    return path
