import json
import subprocess
from pathlib import Path

import pytest

TWINS = Path(__file__).parent / "twins"


@pytest.mark.parametrize("model", ["vae", "gpt"])
def test_ten_steps_give_the_losses_of_pytorch(bin_dir, torch_python, tmp_path, model):
    subprocess.run([bin_dir / "tests/ten_steps", model, tmp_path], check=True, timeout=300)
    losses = json.loads(torch_python(TWINS / "replay.py", model, tmp_path))
    assert len(losses["engine"]) == 10
    assert losses["engine"] == pytest.approx(losses["pytorch"], rel=1e-3)
    assert losses["engine"][-1] < 0.9 * losses["engine"][0]


def test_pruning_and_scaling_in_f16_match_pytorch(bin_dir, torch_python, tmp_path):
    subprocess.run([bin_dir / "tests/scaled_steps", tmp_path], check=True, timeout=300)
    assert 0 < int(torch_python(TWINS / "scaled_steps.py", tmp_path)) < 10


def test_checkpoints_pass_both_ways(bin_dir, torch_python, tmp_path):
    assert torch_python(TWINS / "exchange.py", bin_dir / "tests/copy_checkpoint", tmp_path) == "7\n"
