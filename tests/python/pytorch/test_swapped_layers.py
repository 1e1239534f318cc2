"""swap_linear_layers"""

import copy
import importlib.util
import io
import sys
import types

import pytest

import cubedock


@pytest.fixture
def conv1d(torch, monkeypatch):
    """The class of `transformers`, or where that is missing, one of the same name and ways."""
    name = "transformers.pytorch_utils"
    if name in sys.modules or importlib.util.find_spec("transformers"):
        return importlib.import_module(name).Conv1D

    class Conv1D(torch.nn.Module):
        __module__ = name

        def __init__(self, outputs, inputs):
            super().__init__()
            self.weight = torch.nn.Parameter(torch.randn(inputs, outputs) / 8)
            self.bias = torch.nn.Parameter(torch.randn(outputs))

        def forward(self, x):
            return x @ self.weight + self.bias

    sys.modules[name] = types.SimpleNamespace(Conv1D=Conv1D)
    return Conv1D


@pytest.fixture
def model(torch, place, conv1d):
    nn = torch.nn
    layers = nn.Linear(32, 64), nn.Tanh(), conv1d(24, 64), nn.Linear(24, 7, bias=False)
    return nn.Sequential(*layers).to(place)


def swapped(model, **options):
    return cubedock.torch.swap_linear_layers(copy.deepcopy(model), **options)


def outcome(torch, model, x):
    """The result, and the gradients of the input and of each parameter."""
    x = x.clone().requires_grad_()
    y = model(x)
    return y, *torch.autograd.grad(y.float().square().sum(), (x, *model.parameters()))


def test_layers_keep_their_parameters_and_give_the_same(torch, new, model, conv1d):
    x, before = new(3, 5, 32), [*model.parameters()]
    expected = outcome(torch, model, x)
    assert cubedock.torch.swap_linear_layers(model) is model
    kinds = cubedock.torch.Linear, torch.nn.Tanh, cubedock.torch.Conv1D, torch.nn.Linear
    assert all(map(isinstance, model, kinds))
    assert isinstance(model[2], conv1d)
    assert [*map(id, model.parameters())] == [*map(id, before)]
    found = outcome(torch, model, x)
    torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-4)
    assert type(found[0].grad_fn).__name__ == "ProductBackward"
    with torch.no_grad(), torch.autograd.profiler.profile() as profile:
        assert torch.equal(model(x), found[0])
    assert not {"aten::mm", "aten::addmm"} & {event.name for event in profile.function_events}


def test_autocast_and_checkpoints(torch, place, new, model):
    x, ours = new(5, 32), swapped(model)
    with torch.autocast(place, torch.bfloat16):
        expected = outcome(torch, model, x)
        found = outcome(torch, ours, x)
        again = torch.utils.checkpoint.checkpoint(ours, x, use_reentrant=False)
    torch.testing.assert_close(found, expected, rtol=0.05, atol=0.1)
    assert torch.equal(torch.autograd.grad(again.float().square().sum(), ours[0].bias)[0], found[3])


@pytest.mark.filterwarnings("ignore")
def test_what_cubedock_cannot_take_is_left_to_pytorch(torch, place, new):
    class Doubled(torch.nn.Linear):
        def forward(self, x):
            return 2 * super().forward(x)

    assert type(swapped(Doubled(2, 2))) is Doubled
    layer, x = torch.nn.Linear(4, 3, device=place), new(2, 4)
    for use in (
        lambda f: f.to(torch.complex64)(x.to(torch.complex64)),
        lambda f: f(torch.nested.nested_tensor([x, x[:1]], layout=torch.jagged)).values(),
        lambda f: f(torch.complex(x, x).conj().imag),
        lambda f: f(x[:0]),
        lambda f: f(x.view(2, *[1] * 9, 4)),
        lambda f: f.to("meta")(x.to("meta")),
        lambda f: torch.vmap(f)(x),
        lambda f: torch.func.jacrev(f)(x[0]),
        lambda f: torch.func.jvp(f, (x,), (x,)),
    ):
        for mode in torch.no_grad, torch.enable_grad:
            with mode():
                torch.testing.assert_close(use(swapped(layer)), use(copy.deepcopy(layer)))
    for wrong in x.double(), x.T:
        with pytest.raises(RuntimeError):
            swapped(layer)(wrong)


@pytest.mark.parametrize("format", [None, "q8_0"])
def test_a_model_is_copied_saved_and_moved(torch, place, new, model, format):
    ours, x = swapped(model, quantize=format), new(2, 32)
    torch.save(ours, file := io.BytesIO())
    loaded = torch.load(io.BytesIO(file.getvalue()), "cpu", weights_only=False)
    for parameter in model.parameters():
        torch.nn.init.ones_(parameter)
    refilled = swapped(model, quantize=format)
    refilled.load_state_dict(loaded.state_dict())
    torch.testing.assert_close(loaded(x.cpu()), ours(x).cpu(), rtol=1e-4, atol=1e-4)
    for other in copy.deepcopy(ours), refilled, loaded.to(place):
        assert [*map(type, other)] == [*map(type, ours)]
        assert torch.equal(other(x), ours(x))


@pytest.mark.parametrize("format", ["q8_0", "q4_0"])
def test_quantized_layers(torch, new, model, format):
    ours, x = swapped(model, quantize=format), new(3, 32)
    kinds = [type(layer).__name__ for layer in ours]
    assert kinds == ["QuantizedLinear", "Tanh", "QuantizedLinear", "Linear"]  # 24 is no block.
    with torch.no_grad():
        for at in 0, 2:
            rows = model[at].weight if at == 0 else model[at].weight.T
            rows.copy_(torch.as_tensor(cubedock.quantize(rows, format).dequantize().numpy()))
            assert torch.equal(ours[at].weight, model[at].weight)
        torch.testing.assert_close(ours(x), model(x), rtol=1e-4, atol=1e-4)
    expected = outcome(torch, model, x)
    torch.testing.assert_close(outcome(torch, ours, x)[:2], expected[:2], rtol=1e-4, atol=1e-4)
    torch.testing.assert_close(outcome(torch, ours, x)[2], expected[3], rtol=1e-4, atol=1e-4)
    assert ours.bfloat16()(x.bfloat16()).dtype == ours[0].weight.dtype == torch.bfloat16


def test_a_format_that_cannot_be_made_changes_nothing(torch):
    model = torch.nn.Sequential(torch.nn.Linear(32, 2))
    for format in "q4_k", "int8":
        with pytest.raises(cubedock.Error, match=f"{format}.*can be written are q4_0"):
            cubedock.torch.swap_linear_layers(model, quantize=format)
    assert type(model[0]) is torch.nn.Linear


@pytest.mark.parametrize("format", [None, "q8_0"])
def test_compiled_layers(torch, new, model, compiled, format):
    ours, x = swapped(model, quantize=format), new(3, 32)
    torch.testing.assert_close(outcome(torch, compiled(ours), x), outcome(torch, ours, x))


def test_reduce_overhead(torch, place, new, compiled):
    """No step of it is PyTorch's own, so the compiler has no code to build."""
    layers = torch.nn.Linear(512, 64, bias=False), torch.nn.Linear(64, 8, bias=False)
    ours = swapped(torch.nn.Sequential(*layers).to(place))
    function = compiled(ours, backend="inductor", mode="reduce-overhead")
    counters = torch._dynamo.utils.counters["inductor"]
    skipped = counters["cudagraph_skips"]
    for _ in range(4):
        x = new(4, 512)
        torch.compiler.cudagraph_mark_step_begin()
        torch.testing.assert_close(outcome(torch, function, x), outcome(torch, ours, x))
    if place == "cuda":
        assert counters["cudagraph_skips"] == skipped
        assert torch._inductor.cudagraph_trees.get_container(0).tree_manager.get_roots()
