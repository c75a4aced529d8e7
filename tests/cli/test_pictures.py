"""Plots, and the HTML of notebooks."""

import pickle
from html.parser import HTMLParser

import h5py
import numpy as np
import pytest

import hyperslab as hs
from hyperslab._display import slice as _slice
from support.layouts import shorten_listings, write_steps

figure = pytest.importorskip("matplotlib.figure")
image = pytest.importorskip("matplotlib.image")


@pytest.fixture
def ax():
    return figure.Figure().add_subplot()


@pytest.fixture
def slipped(tmp_path):
    blocks = [((top, 0), np.full((4, 5), top + 1.0)) for top in (0, 6, 8)]
    with hs.File(write_steps(tmp_path / "slipped.bp", [{"u": ((12, 5), blocks)}])) as file:
        yield file["u"]


def legend(ax):
    return [text.get_text() for text in ax.get_legend().texts]


def hatched(ax, pattern):
    """The cells' bounds (x, y, width, height) of each box with this hatching."""
    (boxes,) = [c for c in ax.collections if pattern in (c.get_hatch() or "")]
    return [tuple(np.add(p.get_extents().bounds, [0.5, 0.5, 0, 0])) for p in boxes.get_paths()]


def test_gaps_and_overlaps_are_marked_where_they_are(slipped, ax):
    assert slipped.coverage().plot(ax) is ax
    assert legend(ax) == ["never written: 10 cells", "written more than once: 10 cells", "3 blocks"]
    assert (hatched(ax, "/"), hatched(ax, ".")) == ([(0, 4, 5, 2)], [(0, 8, 5, 2)])
    shown = ax.images[0].get_array()
    assert shown[:, 0].tolist() == [1] * 4 + [None] * 2 + [7] * 2 + [9] * 4


def test_a_selection_is_drawn_in_the_dataset_s_coordinates(slipped, ax):
    slipped.coverage(np.s_[5:9, 1:4]).plot(ax, transpose=True)
    assert (hatched(ax, "/"), ax.get_xlim()) == ([(5, 1, 1, 3)], (4.5, 8.5))


def test_a_coverage_without_its_file_shows_the_marks(slipped, ax):
    pickle.loads(pickle.dumps(slipped.coverage())).plot(ax)
    assert (hatched(ax, "/"), list(ax.images)) == ([(0, 4, 5, 2)], [])


def test_a_raster_stands_in_for_very_many_boxes(slipped, ax, monkeypatch):
    monkeypatch.setattr(_slice, "_MAX_BOXES", 1)
    shorten_listings(monkeypatch, 0)
    slipped.coverage().plot(ax)
    _, overlaps, gaps = (np.flatnonzero(~i.get_array().mask[:, 0]).tolist() for i in ax.images)
    assert (overlaps, gaps) == ([8, 9], [4, 5])


def test_the_plane_goes_through_the_gap(sim, ax):
    with hs.File(sim, step=2) as file:
        file["fields/E"].coverage().plot(ax)
    assert (ax.get_title(), hatched(ax, "/")) == ("/fields/E[3, 0:8, 0:10]", [(0, 4, 5, 4)])


def test_a_large_array_is_sampled_but_keeps_its_thin_gaps(tmp_path, ax):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        dataset = file.create_dataset("u", (3000, 3000), "u1", chunks=(1, 3000))
        dataset[:1], dataset[2:] = 1, 2
    with hs.File(tmp_path / "a.h5") as file:
        file["u"].coverage().plot(ax)
        assert file.counters["bytes_read"] <= 3000 * 3000
    assert ax.images[0].get_array().shape == (1000, 1000)
    assert hatched(ax, "/") == [(0, 1, 3000, 1)]


def test_the_command_writes_a_picture_with_the_gap_s_colour(cli, sim):
    def vermilion_pixels(*words):
        assert cli("plot", sim, *words, "-o", "E.png")[:2] == (0, "")
        return (abs(image.imread("E.png")[..., :3] * 255 - [0xD5, 0x5E, 0]).max(-1) < 8).sum()

    assert vermilion_pixels("fields/E") == 0
    assert vermilion_pixels("fields/E[:, 5, 2]", "--step", 2, "--log") > 1000


@pytest.mark.parametrize(
    "values", [np.full((2, 3), np.nan), np.eye(3) * 1j, np.eye(2, dtype=bool), np.ones((1, 1, 1))]
)
def test_awkward_values_are_drawn(cli, values):
    np.save("a.npy", values)
    assert cli("plot", "a.npy", "--log", "--dpi", 30, "-o", "a.png") == (0, "", "")


def test_a_name_is_not_taken_for_a_formula(cli, hostile):
    name = next(name for name in hs.File(hostile) if "frac" in name)
    assert cli("plot", hostile, name, "-o", "a.svg") == (0, "", "")


class Page(HTMLParser):
    def __init__(self, item):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(item._repr_html_())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


def test_notebook_views_say_what_is_there(sim):
    with hs.File(sim, step=2) as file:
        dataset = file["fields/E"]
        assert "E float32, (6, 8, 10), 1.9 KiB, steps 0-2" in Page(file).text
        assert "60 of 480 cells never written" in Page(dataset).text
        assert "gap [3:6, 4:8, 0:5]" in Page(dataset.coverage()).text
        assert "local array" in Page(file["parts"]).text
    assert "closed" in Page(file).text
    assert "closed" in Page(dataset).text


def test_notebook_views_keep_names_as_text(hostile):
    with hs.File(hostile) as file:
        dataset = file[min(file)]
        for item in file, dataset, dataset.coverage():
            assert Page(item).tags.isdisjoint({"img", "script", "i"})
            assert "<img src=x" in Page(item).text
        assert "<script>" in Page(dataset).text


def test_a_notebook_view_of_a_large_or_cyclic_tree_is_short(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["loop"] = file
        for number in range(400):
            file.create_group(f"z/{number}")
    assert Page(hs.File(tmp_path / "a.h5")).text.count("/") < 400
