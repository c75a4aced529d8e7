import pytest

from support.pipelines import Backend, numbered_files


@pytest.fixture(scope="session")
def files(tmp_path_factory):
    """Sixty files, of which the i-th holds [i]."""
    return numbered_files(tmp_path_factory.mktemp("numbered"), 60)


def torch_backend(name):
    torch = pytest.importorskip("torch")
    if name == "cuda" and not torch.cuda.is_available():
        pytest.skip("PyTorch finds no CUDA device")
    return Backend(name)


CUDA = pytest.param("cuda", marks=pytest.mark.cuda)


@pytest.fixture(scope="session", params=[None, "cpu", CUDA], ids=["core", "torch", "cuda"])
def on(request):
    """Each place where operators run."""
    return Backend() if request.param is None else torch_backend(request.param)


@pytest.fixture(scope="session", params=["cpu", CUDA], ids=["torch", "cuda"])
def gpu(request):
    """A GPU, and PyTorch's CPU device in its place."""
    return torch_backend(request.param)


@pytest.fixture(scope="session", params=[CUDA])
def cuda(request):
    return torch_backend(request.param)
