"""Records PyTorch. Each part starts on its own, so that one which fails leaves the others on."""

from __future__ import annotations

import functools
import sys
from pathlib import Path


@functools.cache
def _prepare() -> None:
    """What is done once, however many blocks are recorded."""
    import torch

    import stepscope
    from stepscope import _places, _probe
    from stepscope._pytorch import bridge, hooks

    _places.LIBRARY_MARKS.append(f"{Path(torch.__file__).parent}/")
    _places.is_users.cache_clear()
    stepscope._is_being_traced = hooks.is_being_traced
    span = _probe.Span
    for function in (
        stepscope.scope,
        stepscope.step,
        stepscope.counter,
        span.__enter__,
        span.__exit__,
        torch.autograd.profiler.profile._prepare_trace,  # Our hook around it.
    ):
        hooks.hide_from_compiler(function, with_callees=True)

    bridge.load()


def start(*, is_late: bool) -> None:
    """`is_late` if the program may have used PyTorch already."""
    # The compiler's helpers import torch, but train nothing.
    if "/torch/_inductor/" in "".join(getattr(sys, "argv", [])[:1]):
        return
    import torch

    from stepscope import _imports, _probe
    from stepscope._pytorch import (
        bridge,
        checkpoints,
        compiles,
        earlier,
        evaluation,
        failures,
        garbage,
        gpu,
        gpu_pace,
        groups,
        loader,
        loop,
        modules,
        padding,
        ranks,
        settings,
        steps,
        triton_compiles,
        wrappers,
    )

    _probe.describe_process("framework", "pytorch")
    _probe.describe_process("torch_version", torch.__version__)
    _prepare()
    if bridge.library is not None:
        _probe.describe_process("records_graphs", "true")
    _probe.describe_process("records_pauses", "true")
    loop.install()
    pauses = (garbage, checkpoints, evaluation, triton_compiles)
    job = (ranks, groups, wrappers, failures)
    for part in (modules, steps, loader, padding, *job, gpu, gpu_pace, settings, *pauses):
        part.PART.attempt(part.install)
    _imports.when_imported("torch._dynamo", lambda: compiles.PART.attempt(compiles.install))
    if is_late:
        earlier.PART.attempt(earlier.catch_up)
