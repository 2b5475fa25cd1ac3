"""`with stepscope.record()` on the simulated GPU, with CUDA started before the block or in it."""

import json
from pathlib import Path

import pytest

PROGRAM = Path(__file__).parent / "programs" / "blocks.py"


@pytest.mark.parametrize(("wheel", "start"), [("12.8", "early"), ("13.2", "late")])
def test_each_block_has_its_own_gpu_work(simulate, pythons, package_folder, sql, wheel, start):
    run = simulate(pythons[wheel], PROGRAM, start, PYTHONPATH=str(package_folder))
    seen = json.loads(run.output)
    assert seen["profiled"]
    for name, steps, products in (("first", 3, 3), ("untraced", 1, 0), ("last", 2, 2)):
        trace = run.trace.with_name(f"{name}.sqlite")
        assert sql(trace, "SELECT message FROM health") == []
        assert len(sql(trace, "SELECT 1 FROM steps")) == steps
        assert len(sql(trace, "SELECT 1 FROM kernels WHERE operator = 'aten::addmm'")) == products
        marks = sql(trace, "SELECT name FROM spans WHERE name LIKE 'marked %'")
        assert marks == [{"name": f"marked {name}"}]
        peak = "SELECT max(total_bytes) AS bytes FROM memory_events WHERE device LIKE 'cuda%'"
        assert sql(trace, peak) == [{"bytes": seen[name]}]
