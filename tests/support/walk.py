"""Walking a file."""

import hyperslab as hs


def datasets_of(group):
    """All datasets below a group, by relative path."""
    found = {}
    group.visititems(found.__setitem__)
    return {name: item for name, item in found.items() if isinstance(item, hs.Dataset)}
