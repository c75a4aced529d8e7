"""What each release offered still works, and what it stored still opens. pin.py records both."""

import json
import shutil
from importlib.metadata import entry_points

import pytest

import hyperslab as hs
from hyperslab._cli import main
from support import release
from support.processes import TESTS

RELEASES = sorted((TESTS / "data" / "releases").iterdir())
POSITIONAL = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")


def recorded(folder, name):
    return json.loads((folder / f"{name}.json").read_text())


def each(section):
    """Test parameters: a release's folder, the name of a sample, and what it held."""
    return [
        pytest.param(folder, name, value, id=f"{folder.name}-{name}")
        for folder in RELEASES
        for name, value in recorded(folder, "stored")[section].items()
    ]


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def folder(request):
    return request.param


def as_released(new, old, name):
    """An archive also shows the attributes and empty groups that the first release hid."""
    if "npz" not in name or type(new) is not type(old):
        return new
    if isinstance(old, dict):
        return {key: as_released(new[key], old[key], name) for key in new if key in old}
    if isinstance(old, list) and len(new) == len(old):
        return [as_released(*pair, name) for pair in zip(new, old, strict=True)]
    return new


def accepts(new, old):
    """Whether every call that fits the old parameters means the same with the new ones."""
    by_name = {name: (kind, default) for name, kind, default in new}
    in_order = [[name for name, kind, _ in side if kind in POSITIONAL] for side in (old, new)]
    for name, kind, default in old:
        if kind.startswith("VAR_"):
            kept = any(kind == other for _, other, _ in new)
        else:
            new_kind, new_default = by_name.get(name, (None, None))
            kept = new_kind in (kind, "POSITIONAL_OR_KEYWORD") and default in (None, new_default)
        if not kept:
            return False
    known = {name for name, _, _ in old}
    added = [default for name, kind, default in new if name not in known and kind[:4] != "VAR_"]
    return None not in added and in_order[1][: len(in_order[0])] == in_order[0]


def test_signatures_may_only_grow():
    def fits(new):
        return accepts(release.parameters(new), release.parameters(lambda a, b=1, *, c=2: 0))

    assert fits(lambda a, b=1, d=3, *, c=2, e=4: 0)
    assert not any(
        map(fits, [lambda a, *, b=1, c=2: 0, lambda a, b=2, *, c=2: 0, lambda a, b=1: 0])
    )
    assert not any(map(fits, [lambda a, d=3, b=1, *, c=2: 0, lambda a, b=1, *, c=2, e: 0]))


def test_names_and_signatures(folder):
    now, then = release.names(folder), recorded(folder, "interface")["names"]
    assert [name for name in then if name not in now] == []
    called = {name: old for name, old in then.items() if old is not None}
    assert [name for name, old in called.items() if not accepts(now[name], old)] == []


def test_flags(folder):
    now, then = release.flags(), recorded(folder, "interface")["flags"]
    for flag, old in then.items():
        new = now[flag]
        assert (new["values"], new["default"]) == (old["values"], old["default"]), flag
        assert not new["choices"] or {*new["choices"]} >= {*old["choices"]} != set(), flag
    required = {flag for flag, new in now.items() if new["required"]}
    commands = {flag.partition(" ")[0] for flag in then}
    assert all(then[flag]["required"] for flag in required if flag.partition(" ")[0] in commands)


def test_routes_and_entry_points(folder):
    pytest.importorskip("flask")
    now = release.routes(folder)
    for route, keys in recorded(folder, "interface")["routes"].items():
        assert set(keys) <= set(now[route]), route
    for group in ("console_scripts", "xarray.backends"):
        assert callable(entry_points(group=group)["hyperslab"].load())


@pytest.mark.parametrize(("folder", "name", "content"), each("files"))
def test_files_open_whole(folder, name, content):
    assert as_released(release.content(folder / name), content, name) == content


@pytest.mark.parametrize("name", ["notes.bp", "notes.bp4", "ranks.bp", "tree.h5", "ranks.h5"])
def test_files_can_be_added_to(folder, name, tmp_path):
    if ".bp4" in name:
        pytest.importorskip("adios2")
    (shutil.copytree if ".bp" in name else shutil.copy)(folder / name, tmp_path / name)
    with hs.File(tmp_path / name, "a") as file:
        file["added"] = [True, False]
    with hs.File(folder / name) as old, hs.File(tmp_path / name) as new:
        assert new["added"][...].tolist() == [True, False]
        for before, after in zip(old.steps, new.steps, strict=False):
            kept = {name: after[name] for name in before}
            assert release.describe(kept) == release.describe(dict(before))


@pytest.mark.parametrize("name", ["steps.h5", "steps.npz"])
def test_step_groups_and_archives_convert_back(folder, name, tmp_path):
    assert main(["convert", str(folder / name), str(tmp_path / "back.bp")]) == 0
    assert release.content(tmp_path / "back.bp") == release.content(folder / "notes.bp")


@pytest.mark.parametrize(("folder", "name", "meaning"), each("pickles"))
def test_pickles_load(folder, name, meaning):
    if name.startswith(("dask", "xarray")):
        pytest.importorskip(name.partition("-")[0])
    with (folder / "pickles" / f"{name}.pickle").open("rb") as stream:
        found = release.describe(release.Unpickler(stream, folder).load())
    assert as_released(found, meaning, name) == meaning


@pytest.mark.parametrize(("folder", "name", "batches"), each("checkpoints"))
def test_checkpoints_resume(folder, name, batches):
    assert release.resumed_batches(folder, (folder / name).read_bytes(), len(batches))[1] == batches


def holds(new, old):
    """Whether a JSON document has all of another. Keys may be added, and messages reworded."""
    if isinstance(old, dict):
        return all(key == "message" or holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


def test_the_report_of_check_keeps_its_keys(folder, capsys, monkeypatch):
    monkeypatch.chdir(folder)
    assert main(["check", "--json", "faulty.bp", "tree.h5"]) == 1
    assert holds(json.loads(capsys.readouterr().out), recorded(folder, "stored")["check"])
