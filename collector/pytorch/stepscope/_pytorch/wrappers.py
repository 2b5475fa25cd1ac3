"""Notes what makes a model's collectives for the user, with the line that set it up."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import Any

from stepscope import _native, _places, _probe
from stepscope._pytorch import groups, hooks

PART = hooks.Part("the wrappers of a distributed model")

_noted: set[str] = set()


def _note(wrapper: str, *, keeps_first: bool = False) -> None:
    """FSDP wraps the layers first and the whole model last, so the last line usually counts."""
    file, line = _places.users_line()
    if not (keeps_first and wrapper in _noted):
        _probe.describe_process(f"wrapper {wrapper}", f"{file}:{line}" if file else "")
        _noted.add(wrapper)


def _watch_ddp(model: Any, /, *_: Any, **__: Any) -> hooks.Watch:
    if (yield).error is None:
        _note("ddp")
        groups.note_use(getattr(model, "process_group", None), "data_parallel")


def _watch_fsdp1(model: Any, /, *_: Any, **__: Any) -> hooks.Watch:
    if (yield).error is None:
        _note("fsdp1")
        groups.note_use(getattr(model, "process_group", None), "data_parallel")


def _watch_fsdp2(*_: Any, **__: Any) -> hooks.Watch:
    _note("fsdp2")
    yield


def _watch_tensor_parallel(*_: Any, **__: Any) -> hooks.Watch:
    _note("tensor_parallel", keeps_first=True)
    yield


def _watch_deepspeed(*_: Any, **__: Any) -> hooks.Watch:
    _note("deepspeed")
    yield


def _note_pipeline(schedule: Any, stages: int, micro_batches: int) -> None:
    _note("pipeline")
    _probe.describe_process("pipeline", f"{type(schedule).__name__}\n{stages}\n{micro_batches}")


def _watch_schedule(schedule: Any, /, *_: Any, **__: Any) -> hooks.Watch:
    if (yield).error is None:
        _note_pipeline(schedule, schedule._num_stages, schedule._n_microbatches)
        stage = schedule._stages[0] if hasattr(schedule, "_stages") else schedule._stage
        groups.note_use(getattr(stage, "group", None), "pipeline_parallel")


def _watch_deepspeed_pipeline(engine: Any, /, *_: Any, **__: Any) -> hooks.Watch:
    if (yield).error is None:
        _note_pipeline(engine, engine.num_stages, engine.micro_batches)


_WATCHED = (
    ("torch.nn.parallel.distributed", "DistributedDataParallel.__init__", _watch_ddp),
    (
        "torch.distributed.fsdp.fully_sharded_data_parallel",
        "FullyShardedDataParallel.__init__",
        _watch_fsdp1,
    ),
    ("torch.distributed.fsdp._fully_shard._fsdp_state", "FSDPState.init", _watch_fsdp2),
    ("torch.distributed.tensor.parallel.api", "parallelize_module", _watch_tensor_parallel),
    ("torch.distributed.pipelining.schedules", "PipelineScheduleSingle.__init__", _watch_schedule),
    ("torch.distributed.pipelining.schedules", "PipelineScheduleMulti.__init__", _watch_schedule),
    ("deepspeed.runtime.engine", "DeepSpeedEngine.__init__", _watch_deepspeed),
    ("deepspeed.runtime.pipe.engine", "PipelineEngine.__init__", _watch_deepspeed_pipeline),
)
_SETTING_UP = ("__init__", "init")
# Each with its module.
CLASSES = [
    (module, function.partition(".")[0])
    for module, function, _ in _WATCHED
    if function.partition(".")[2] in _SETTING_UP
]


def catch_up(instances_of: Callable[[str, str], list[Any]]) -> None:
    """Note what was wrapped before the recording began. The line that did so is not known."""
    for module, function, watcher in _WATCHED:
        owner, _, method = function.partition(".")
        for instance in instances_of(module, owner) if method in _SETTING_UP else ():
            # One whose constructor has failed lives on in a notebook's last traceback.
            with contextlib.suppress(AttributeError, StopIteration):
                watch = watcher(instance)
                next(watch)
                watch.send(hooks.Outcome())
    for wrapper in _noted:
        _probe.describe_process(f"wrapper {wrapper}", "")


def install() -> None:
    _noted.clear()
    for module, function, watcher in _WATCHED:
        PART.watch_when_imported(module, function, watcher)
    PART.watch_when_imported(
        "torch.nn.parallel.distributed",
        "DistributedDataParallel._sync_buffers",
        _native.sync_buffers,
    )
