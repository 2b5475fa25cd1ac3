"""Trains for a step with a bridge, and fails if that crashes or the bridge reports it wrongly.

A bridge that does not fit its PyTorch reads tensors at the wrong offsets, which need not crash at
once. So the step has sizes that occur nowhere else, and the spool must hold exactly those.
"""

from __future__ import annotations

import os
import struct
import sys
import tempfile
from pathlib import Path

_BATCH, _CHANNELS, _FILTERS, _LENGTH, _WIDTH = 6, 5, 7, 19, 3
_F32, _I64, _LIST = 1, 4, 65  # As in <stepscope/probe.h>.


def _input(dtype: int, *sizes: int) -> bytes:
    """Return an operator's input as the spool has it: an InputDetail, and then the sizes."""
    return struct.pack(f"II{len(sizes)}q", len(sizes), dtype, *sizes)


def _train() -> dict[str, bytes]:
    """Return what the spool must hold after it."""
    import torch

    from stepscope import _probe
    from stepscope._pytorch import bridge

    # No allocator reports this block, so the bridge has to read its storage.
    foreign = torch.frombuffer(bytearray(1237), dtype=torch.uint8)
    bridge.categorize([foreign], _probe.Category.INPUT)

    model = torch.nn.Sequential(torch.nn.Conv1d(_CHANNELS, _FILTERS, _WIDTH), torch.nn.Flatten())
    half = torch.ones(_BATCH // 2, _CHANNELS, _LENGTH)
    with torch.autograd.profiler.record_function("the trial's step"):
        scores = model(torch.cat([half, half]))
        torch.nn.functional.cross_entropy(scores, torch.zeros(_BATCH).long()).backward()
        # By hand, since an optimizer takes seconds to import the compiler.
        with torch.no_grad():
            torch._foreach_sub_(weights := list(model.parameters()), [w.grad for w in weights])

    def block(tensor: torch.Tensor) -> bytes:
        """Return the address and the size of a MemoryRecord."""
        return struct.pack("Qq", tensor.data_ptr(), tensor.nbytes)

    weight = _input(_F32, *weights[0].shape)
    return {
        "the range": b"the trial's step",
        "the backward pass": b"ConvolutionBackward",
        "the shapes of a convolution": _input(_F32, _BATCH, _CHANNELS, _LENGTH) + weight,
        "the shapes of a loss": _input(_F32, *scores.shape) + _input(_I64, _BATCH),
        "the shapes in a list": _input(_LIST, 2) + 2 * _input(_F32, *half.shape),
        "the shapes of the update": _input(_LIST, 2) + weight + _input(_F32, _FILTERS),
        "the memory of an activation": block(scores),
        "the memory of a gradient": block(weights[0].grad),
        "the memory of a batch": block(foreign),
    }


def main(file: Path) -> None:
    # A backward pass would start CUDA, and the trial has no business on the job's GPUs.
    os.environ.update(CUDA_VISIBLE_DEVICES="", STEPSCOPE_GPU="0")
    import torch  # noqa: F401

    # From here on, so that the import above starts nothing. Only the trial reads this spool.
    os.environ["STEPSCOPE_SPOOL_FOLDER"] = folder = tempfile.mkdtemp(dir=file.parent)
    os.environ["STEPSCOPE_SPOOL_BYTES"] = str(1 << 20)
    from stepscope._pytorch import bridge, modules

    bridge.start(file.read_bytes())
    modules.install()
    expected = _train()

    recorded = b"".join(spool.read_bytes() for spool in Path(folder).glob("*.spool"))
    if not recorded:
        sys.exit("the probe made no spool")
    if wrong := [subject for subject, record in expected.items() if record not in recorded]:
        sys.exit(f"the bridge did not report {', '.join(wrong)}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
