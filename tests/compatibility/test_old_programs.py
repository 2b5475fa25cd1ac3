import subprocess
from pathlib import Path


def test_the_probe_keeps_every_released_function(bin_dir):
    released = set(Path(__file__).with_name("probe-0.1.txt").read_text().split())
    command = ["x86_64-conda-linux-gnu-nm", "--dynamic", "--defined-only"]
    exported = subprocess.check_output([*command, bin_dir / "../lib/libstepscope_probe.so"])
    assert "stepscope_begin" in released
    assert released - set(exported.decode().split()) == set()
