"""SI units as text."""

from __future__ import annotations

import math
from collections.abc import Sequence

#: In the order of openPMD's `unitDimension`.
_BASE = "m", "kg", "s", "A", "K", "mol", "cd"
#: By the powers of the first four.
_NAMED = {
    (1, 1, -3, -1): "V/m",
    (2, 1, -3, -1): "V",
    (0, 1, -2, -1): "T",
    (0, 0, 1, 1): "C",
    (-3, 0, 1, 1): "C/m^3",
    (-2, 0, 0, 1): "A/m^2",
    (2, 1, -2, 0): "J",
    (-1, 1, -2, 0): "J/m^3",
    (1, 1, -1, 0): "kg m/s",
    (1, 0, -1, 0): "m/s",
}
_PREFIXES = dict(zip(range(-18, 19, 3), [*"afpnµm", "", *"kMGTPE"], strict=True))
_TAKE_PREFIXES = "m", "s", "A", "K", "V", "T", "C", "J"


def unit_text(powers: Sequence[float]) -> str:
    """Empty for a pure number."""
    if not any(powers[4:]) and (name := _NAMED.get(tuple(powers[:4]))):  # type: ignore[arg-type]
        return name
    factors = zip(_BASE, powers, strict=False)
    return " ".join(name if power == 1 else f"{name}^{power:g}" for name, power in factors if power)


def with_prefix(unit: str, magnitude: float) -> tuple[str, float]:
    """A unit in which numbers up to this magnitude are short, and how much one of it is."""
    if unit.partition("/")[0] not in _TAKE_PREFIXES or not 0 < magnitude < math.inf:
        return unit, 1.0
    power = 3 * math.floor(math.log10(magnitude) / 3)
    # Nobody speaks of kiloseconds or megametres.
    if power not in _PREFIXES or (power > 0 and unit == "s") or (power > 3 and unit == "m"):
        return unit, 1.0
    return _PREFIXES[power] + unit, 10.0**power


def quantity_text(value: float, unit: str) -> str:
    name, size = with_prefix(unit, abs(value))
    return f"{value / size:.4g} {name}".rstrip()
