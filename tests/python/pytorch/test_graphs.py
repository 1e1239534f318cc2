"""Capture in PyTorch's CUDA graphs."""

import copy

import pytest
from calls import all_calls, operands

import cubedock

pytestmark = pytest.mark.usefixtures("card")
SPLIT = {"kernel": "tiled", "params": {"split_k": 8, "reduction": "scratch"}}


def captured(torch, function):
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        results = function()
    return graph, results


def test_every_call_is_captured_the_first_time_that_it_is_made(torch):
    given = operands(torch, "cuda", 11)
    graph, results = captured(torch, lambda: all_calls(*given))
    for _ in range(2):
        given[0].normal_()
        graph.replay()
        torch.testing.assert_close(results, all_calls(*given), rtol=0, atol=0)


def test_graphs_have_scratch_memory_and_counters_of_their_own(torch, ints):
    def products():
        return [cubedock.matmul(a, a.T, **SPLIT) for _ in range(50)] + [cubedock.matmul(b, b.T)]

    a = torch.tensor(ints(256, 4096), device="cuda")
    b = torch.tensor(ints(2048, 1023), device="cuda").half()  # It is repacked.
    graphs = [captured(torch, products) for _ in range(3)]
    others = [torch.full((1 << 20,), -1.0, device="cuda") for _ in range(8)]
    torch.cuda.synchronize()
    for graph, _ in graphs * 3:
        with torch.cuda.stream(torch.cuda.Stream()):
            graph.replay()
    torch.cuda.synchronize()
    for _, results in graphs:
        assert all(torch.equal(x, a @ a.T) for x in results[:-1])
        assert torch.equal(results[-1], (b.float() @ b.float().T).half())
    assert all(bool((x == -1).all()) for x in others)


def test_tuning_does_not_spoil_a_capture(torch):
    device = cubedock.Runtime(cubedock.Config(matmul={"select": "autotune"})).device("cuda")
    a = torch.ones(96, 96, device="cuda")
    graph, y = captured(torch, lambda: cubedock.matmul(a, a, device=device))
    graph.replay()
    assert y.unique().tolist() == [96]


def test_what_cannot_be_captured_is_refused_and_spoils_nothing(torch, cuda):
    a = torch.ones(8, 8, device="cuda")
    own, stream = cubedock.asarray(a), cuda.create_stream()

    def attempts():
        for call in lambda: cubedock.add(a, own), lambda: cubedock.exp(a, stream=stream):
            with pytest.raises(cubedock.UnsupportedError, match="CUDA graph"):
                call()
        return cubedock.matmul(a, a)

    graph, y = captured(torch, attempts)
    graph.replay()
    cuda.synchronize()
    assert y.unique().tolist() == [8]


def test_a_training_step_is_captured(torch):
    nn = torch.nn
    model = nn.Sequential(nn.Linear(64, 128), nn.GELU(), nn.Linear(128, 7)).cuda()
    ours = cubedock.torch.swap_linear_layers(copy.deepcopy(model))
    x = torch.randn(32, 64, device="cuda")

    def gradients(of):
        return torch.autograd.grad(of(x).square().sum(), [*of.parameters()])

    graph, found = captured(torch, lambda: gradients(ours))
    x.normal_()
    graph.replay()
    torch.testing.assert_close(found, gradients(model), rtol=1e-4, atol=1e-4)
