import re
from pathlib import Path

import pytest

from support.mpi import run_script

EXAMPLE = Path(__file__).parents[2] / "examples" / "train_patches.py"


@pytest.mark.mpi
def test_the_loss_falls_on_two_ranks(tmp_path, monkeypatch):
    pytest.importorskip("torch")
    monkeypatch.chdir(tmp_path)
    losses = [float(x) for x in re.findall(r"loss (\S+)", run_script(2, EXAMPLE).stdout)]
    assert len(losses) == 5
    # Repeating the last step would score 2 - 2 cos(0.7) = 0.47.
    assert losses[-1] < min(losses[0] / 2, 0.05)
