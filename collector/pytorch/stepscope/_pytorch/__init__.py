"""Records PyTorch. Each part starts on its own, so that one which fails leaves the others on."""

from __future__ import annotations

import sys
from pathlib import Path


def start() -> None:
    # The compiler's helpers import torch, but train nothing.
    if "/torch/_inductor/" in "".join(getattr(sys, "argv", [])[:1]):
        return
    import torch

    import stepscope
    from stepscope import _imports, _places, _probe
    from stepscope._pytorch import (
        bridge,
        checkpoints,
        compiles,
        evaluation,
        failures,
        garbage,
        gpu,
        gpu_pace,
        groups,
        hooks,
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
    if bridge.library is not None:
        _probe.describe_process("records_graphs", "true")
    _probe.describe_process("records_pauses", "true")
    _probe.before_step.append(loop.see_step)
    pauses = (garbage, checkpoints, evaluation, triton_compiles)
    job = (ranks, groups, wrappers, failures)
    for part in (modules, steps, loader, padding, *job, gpu, gpu_pace, settings, *pauses):
        part.PART.attempt(part.install)
    _imports.when_imported("torch._dynamo", lambda: compiles.PART.attempt(compiles.install))
