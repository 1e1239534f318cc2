"""PyTorch takes an allocator only before it uses the GPU, so each test is a program of its own."""

import importlib.util
import textwrap

import pytest

START = """
import pytest, torch, cubedock
runtime = cubedock.Runtime(cubedock.Config(memory={"limit": "1 GiB"}))
cubedock.install_torch_allocator(runtime)
def usage():
    return runtime.device("cuda:0").memory_usage().total
def filled(value, mebibytes=16):
    return torch.full((mebibytes << 18,), float(value), device="cuda")
"""


@pytest.fixture
def run_torch(cuda, run_python):
    if importlib.util.find_spec("torch") is None:
        pytest.skip("PyTorch is not installed")
    return lambda program: run_python(START + textwrap.dedent(program))


def test_torchs_memory_is_in_the_pool_and_refusals_are_clear(run_torch):
    run_torch("""
        kept, empty = filled(1, 600), torch.empty(0, device="cuda")
        assert usage().bytes_in_use == kept.nbytes
        with pytest.raises(torch.OutOfMemoryError, match="out of memory: requested 600 MiB"):
            filled(2, 600)
        del kept, empty
        assert filled(3, 600).max() == 3
        torch.cuda.empty_cache()
        assert usage().bytes_reserved == 0

        with pytest.raises(cubedock.UnsupportedError, match="only once"):
            cubedock.install_torch_allocator()
        a = torch.ones(64, 64, device="cuda", requires_grad=True)
        (a @ a).sum().backward()
        assert torch.equal(cubedock.matmul(a.detach(), a.detach()) * 2, a.grad)
    """)


def test_a_graph_keeps_its_memory_until_it_is_gone(run_torch):
    run_torch("""
        x, before, side = filled(1), filled(0), torch.cuda.Stream()
        weights = torch.ones(64, 64, device="cuda", requires_grad=True)
        with torch.cuda.stream(side):
            filled(0)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=side):
            del before
            y = x
            for _ in range(100):  # That would pass the limit, if it reused nothing.
                y = y + 1
            side_result = torch.autograd.grad(cubedock.matmul(weights, weights).sum(), weights)[0]
        others = [filled(-1) for _ in range(20)]
        for value in 2, 3:
            x.fill_(value)
            graph.replay()
            assert y.unique().tolist() == [value + 100]
        assert side_result.unique().tolist() == [128]
        assert all(other.max() == -1 for other in others)

        shared = torch.cuda.CUDAGraph()
        with torch.cuda.graph(shared, graph.pool(), side):
            z = y * 2
        del graph
        torch.cuda.empty_cache()
        shared.replay()
        assert z.unique().tolist() == [206]
        del shared, x, y, z, others, side_result
        torch.cuda.empty_cache()
        assert usage().bytes_in_use < 1 << 20

        with pytest.raises(torch.OutOfMemoryError), torch.cuda.graph(torch.cuda.CUDAGraph()):
            kept = [filled(0, 600) for _ in range(2)]
        assert filled(4, 600).max() == 4
    """)


def test_no_stream_gets_memory_that_another_still_uses(run_torch):
    """At 600 MiB the limit leaves no other memory, so the second stream has to wait."""
    run_torch("""
        first, second = torch.cuda.Stream(), torch.cuda.Stream()

        def least_seen(reader, mebibytes, record):
            with torch.cuda.stream(first):
                values = filled(1, mebibytes)
            torch.cuda.synchronize()
            with torch.cuda.stream(reader):
                torch.cuda._sleep(200_000_000)
                least = values.min()
            if record:
                values.record_stream(reader)
            del values
            with torch.cuda.stream(second if reader is first else first):
                filled(-1, mebibytes)
            torch.cuda.synchronize()
            return least.item()

        for mebibytes in (16, 16, 600):
            assert least_seen(first, mebibytes, record=False) == 1
            assert least_seen(second, mebibytes, record=True) == 1
        # The control: PyTorch's rules are broken here, and the test sees the race.
        assert [least_seen(second, 16, record=False) for _ in range(2)][-1] == -1
    """)
