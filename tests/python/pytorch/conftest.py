"""PyTorch's tensors, on the CPU and on a card."""

import warnings

import pytest


@pytest.fixture(params=["cpu", "cuda"])
def place(request, torch):
    """PyTorch's name for a device that both have."""
    if request.param == "cuda":
        request.getfixturevalue("card")
    torch.manual_seed(1)
    return request.param


@pytest.fixture
def card(torch, cuda):
    if not torch.cuda.is_available():
        pytest.skip("this PyTorch has no CUDA")
    yield
    torch.cuda.synchronize()


@pytest.fixture
def new(torch, place):
    """Makes random tensors there."""
    return lambda *shape, **options: torch.randn(shape, device=place, **options)


@pytest.fixture(autouse=True)
def pytorchs_own_warnings():
    """Its compiler uses what it has itself deprecated."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", category=DeprecationWarning)
        warnings.filterwarnings("ignore", category=FutureWarning)
        warnings.filterwarnings(
            "ignore", ".*TensorFloat32|.*no current CUDA context|.*Graph is empty"
        )
        yield


@pytest.fixture
def compiled(torch):
    """By default it stops short of generating code, which takes many seconds."""
    yield lambda function, **options: torch.compile(
        function, **{"backend": "aot_eager", "fullgraph": True, **options}
    )
    torch.compiler.reset()
