import pytest

from support.pipelines import numbered_files


@pytest.fixture(scope="session")
def files(tmp_path_factory):
    """Sixty files, of which the i-th holds [i]."""
    return numbered_files(tmp_path_factory.mktemp("numbered"), 60)
