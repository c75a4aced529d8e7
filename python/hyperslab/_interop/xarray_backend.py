"""``xarray.open_dataset(path, engine="hyperslab")``."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Iterable
from typing import Any

import xarray
from xarray.backends import BackendEntrypoint

from hyperslab._base.policy import OnGap, OnOverlap
from hyperslab._interop.xarray_arrays import Reopener
from hyperslab._interop.xarray_steps import is_array, survey
from hyperslab._interop.xarray_variables import Axis, Builder
from hyperslab._objects.file import File
from hyperslab._objects.group import Group
from hyperslab._objects.records import is_mesh
from hyperslab._objects.tree import member_at, walk


class HyperslabBackend(BackendEntrypoint):  # type: ignore[misc]
    """Opens one group lazily. Reads check coverage, as everywhere in hyperslab.

    Args:
        group: Its path in the file.
        step: Show this step alone. By default, datasets in several steps get a dimension ``step``.
        on_gap: As in `Dataset.read`, except that ``"mask"`` gives NaN, and so floats. 64-bit
            integers without gaps keep their type. That is the default for a refined level.
        on_overlap, fill_value: As in `Dataset.read`.
        series, threads, filesystem: As in `File`.

    >>> fields = xarray.open_dataset("sim.bp", engine="hyperslab", group="data/0/fields")
    >>> fields["E_y"].sel(z=0, method="nearest").plot()
    """

    description = "Open ADIOS2 BP, HDF5 and NumPy files lazily, with coverage checks"
    supports_groups = True

    def guess_can_open(self, filename_or_obj: Any) -> bool:
        """Only BP and .pmd, since other back ends are the usual choice for the rest."""
        if not isinstance(filename_or_obj, str | os.PathLike):
            return False
        return (
            os.fsdecode(filename_or_obj)
            .rstrip("/")
            .endswith((".bp", ".bp3", ".bp4", ".bp5", ".pmd"))
        )

    def open_dataset(
        self,
        filename_or_obj: Any,
        *,
        drop_variables: str | Iterable[str] | None = None,
        group: str | None = None,
        step: int | None = None,
        series: bool | None = None,
        on_gap: OnGap | None = None,
        on_overlap: OnOverlap = "warn",
        fill_value: Any = None,
        threads: int | None = None,
        filesystem: Any = None,
        mask_and_scale: Any = True,
        decode_times: Any = True,
        decode_timedelta: Any = None,
        decode_coords: Any = True,
        concat_characters: Any = True,
        use_cftime: Any = None,
    ) -> Any:
        return _open_group(
            filename_or_obj,
            {},
            drop_variables=drop_variables,
            group=group,
            step=step,
            series=series,
            on_gap=on_gap,
            on_overlap=on_overlap,
            fill_value=fill_value,
            threads=threads,
            filesystem=filesystem,
            mask_and_scale=mask_and_scale,
            decode_times=decode_times,
            decode_timedelta=decode_timedelta,
            decode_coords=decode_coords,
            concat_characters=concat_characters,
            use_cftime=use_cftime,
        )

    def open_groups_as_dict(
        self, filename_or_obj: Any, *, group: str | None = None, **options: Any
    ) -> dict[str, Any]:
        opening: Any = {name: options.get(name) for name in ("step", "series", "filesystem")}
        with File(filename_or_obj, **opening) as file:
            top = member_at(file, group or "/")
            paths = {
                "/" + member.path.removeprefix(top.path).lstrip("/"): member.path
                for depth, member in walk(top)
                if depth == 0 or _is_node(member.item, member.link)
            }
        # In a tree, a dimension's name must mean what it does in the groups above.
        dimensions: dict[str, dict[Axis, str]] = {}
        groups = {}
        for name, path in paths.items():
            dimensions[name] = dict(dimensions.get(posixpath.dirname(name), {}))
            groups[name] = _open_group(filename_or_obj, dimensions[name], group=path, **options)
        return groups

    def open_datatree(self, filename_or_obj: Any, **options: Any) -> Any:
        groups = self.open_groups_as_dict(filename_or_obj, **options)
        tree = xarray.DataTree.from_dict(groups)
        for path, dataset in groups.items():
            tree[path].set_close(dataset.close)
        return tree


def _open_group(
    path: Any,
    dimensions: dict[Axis, str],
    *,
    drop_variables: str | Iterable[str] | None = None,
    group: str | None = None,
    step: int | None = None,
    series: bool | None = None,
    on_gap: OnGap | None = None,
    on_overlap: OnOverlap = "warn",
    fill_value: Any = None,
    threads: int | None = None,
    filesystem: Any = None,
    **decoders: Any,
) -> Any:
    """`dimensions` has the names that are given already, and gets the new ones."""
    dropped = {drop_variables} if isinstance(drop_variables, str) else set(drop_variables or ())
    file = File(
        path,
        step=step,
        series=series,
        on_gap=on_gap,
        on_overlap=on_overlap,
        threads=threads,
        filesystem=filesystem,
    )
    try:
        top = member_at(file, group or "/")
        if not isinstance(top.item, Group):
            raise TypeError(f"{file.filename}: group={group!r} must name a group")
        source = Reopener(file)
        found = survey(file, top, dropped)
        builder = Builder(source, found, dimensions, fill_value, decoders)
        stored = builder.build(found.attributes_of(top.item))
        result = xarray.decode_cf(stored, drop_variables=dropped, **decoders)
    except BaseException:
        file.close()
        raise
    result.set_close(source.close)
    return result


def _is_node(item: Any, link: Any) -> bool:
    """Mesh records and constants are variables of the group above."""
    return isinstance(item, Group) and not (link or is_mesh(item) or is_array(item))
