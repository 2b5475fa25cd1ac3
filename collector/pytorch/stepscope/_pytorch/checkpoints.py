"""The saves that the loop waits for. The outermost call that is known stands for all of a save."""

from __future__ import annotations

import io
from typing import Any

from stepscope import _native
from stepscope._probe import Role, Span
from stepscope._pytorch import hooks

PART = hooks.Part("checkpoints")

# A module, a function or a method in it, and the name of its span.
_SAVES = (
    ("safetensors.torch", "save_file", "safetensors.save_file"),
    ("safetensors.torch", "save_model", "safetensors.save_model"),
    ("torch.distributed.checkpoint.state_dict_saver", "save", "dcp.save"),
    ("torch.distributed.checkpoint.state_dict_saver", "async_save", "dcp.async_save"),
    ("transformers.modeling_utils", "PreTrainedModel.save_pretrained", "save_pretrained"),
    ("transformers.trainer", "Trainer._save_checkpoint", "transformers.Trainer save"),
    ("transformers.trainer", "Trainer.save_model", "transformers.Trainer.save_model"),
    ("accelerate.accelerator", "Accelerator.save_state", "Accelerator.save_state"),
    *(
        (f"{package}.{module}", method, "lightning.Trainer save")
        for package in ("lightning.pytorch", "pytorch_lightning")
        for module, method in (
            ("trainer.trainer", "Trainer.save_checkpoint"),
            # These two also delete the file that the new one replaces.
            ("callbacks.model_checkpoint", "ModelCheckpoint._save_none_monitor_checkpoint"),
            ("callbacks.model_checkpoint", "ModelCheckpoint._update_best_and_save"),
        )
    ),
    ("lightning.fabric.fabric", "Fabric.save", "Fabric.save"),
)

_open_saves: list[str] = []


def _watch(name: str) -> hooks.Watch:
    # What is saved before training is data, and a save on another thread holds nobody up.
    if _open_saves or not _native.has_trained() or not _native.is_loop_at_work_here():
        return
    start = _native.ticks()
    try:
        _open_saves.append(name)
        with Span(name, Role.CHECKPOINT):
            yield
    finally:
        _open_saves.clear()
    _native.see_save(start)


def _watch_torch_save(*arguments: Any, **options: Any) -> hooks.Watch:
    # Pickling a tensor saves its storage into memory.
    target = arguments[1] if len(arguments) > 1 else options.get("f")
    if not isinstance(target, io.BytesIO):
        yield from _watch("torch.save")


def install() -> None:
    PART.watch_when_imported("torch.serialization", "save", _watch_torch_save)
    for module, function, name in _SAVES:
        hooks.Part(f"the saves of {module}").watch_when_imported(
            module, function, lambda *_, _name=name, **__: _watch(_name)
        )
