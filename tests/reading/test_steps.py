"""Steps, histories and local arrays."""

import pickle

import numpy as np
import pytest

import hyperslab as hs
from support.indices import assert_same
from support.layouts import write_steps


@pytest.fixture(scope="module", params=["BP4", "BP5"])
def path(request, tmp_path_factory):
    steps = [
        {
            "u": np.arange(4.0) + 10 * t,
            "grows": np.arange(2 + t),
            "time": 0.5 * t,
            "label": f"step {t}",
            "local": (None, [((), np.full(n, t, "i1")) for n in (2, 5)]),
        }
        for t in range(4)
    ]
    for t in (1, 3):
        steps[t]["odd"] = np.full(2, t)
    return write_steps(tmp_path_factory.mktemp("steps") / "a.bp", steps, request.param)


def test_each_step_has_its_own_names_and_shapes(path):
    with hs.File(path) as f:
        assert [step["grows"].shape for step in f.steps] == [(2,), (3,), (4,), (5,)]
        assert ["odd" in step for step in f.steps] == [False, True, False, True]
        assert f.steps[-1]["u"].parent["time"][()] == 1.5
        assert pickle.loads(pickle.dumps(f.steps[2]["u"]))[0] == 20
        with pytest.raises(IndexError, match="4 finished steps"):
            f.steps[4]
    with hs.File(path, step=2) as f:
        assert f["u"][0] == 20
        with pytest.raises(KeyError, match="at step 2"):
            f["odd"]


def test_the_union_shows_each_name_at_its_first_step(path):
    with hs.File(path) as f:
        assert (f["u"][0], f["odd"][0], f["odd"].steps) == (0, 1, (1, 3))
        assert "union of 4 steps" in repr(f)
        assert "step 1" in repr(f["odd"])


def test_history(path):
    with hs.File(path) as f:
        assert f["odd"].history[:, 0].tolist() == [1, 3]
        assert_same(f["time"].history[::-1], np.array([1.5, 1, 0.5, 0]))
        assert_same(np.asarray(f["u"].history), np.add.outer(10 * np.arange(4), np.arange(4.0)))
        assert f["label"].history[1:3].tolist() == [b"step 1", b"step 2"]
        assert f["label"].history[3] == b"step 3"
        with pytest.raises(IndexError):
            f["odd"].history[2]


def test_history_of_a_changing_shape(path):
    with hs.File(path) as f:
        history = f["grows"].history
        assert history[3].tolist() == [0, 1, 2, 3, 4]
        assert history[:, :2].tolist() == [[0, 1]] * 4
        assert history[2:, 3].tolist() == [3, 3]
        for key in (np.s_[:], np.s_[:, -1]):
            with pytest.raises(ValueError, match="shape"):
                history[key]


def test_a_local_array_is_read_through_its_blocks(path):
    with hs.File(path, step=3) as f:
        local = f["local"]
        assert (local.shape, local.size) == (None, None)
        assert [block.read().tolist() for block in local.blocks] == [[3] * 2, [3] * 5]
        for use in (lambda: local[...], local.coverage, lambda: np.asarray(local)):
            with pytest.raises(TypeError, match="blocks"):
                use()
