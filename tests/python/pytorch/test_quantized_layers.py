"""What conversions, states, ties and edits do to a quantised layer."""

import copy
import pickle

import pytest

import cubedock


def quantized(model, format="q8_0"):
    return cubedock.torch.swap_linear_layers(model, quantize=format)


@pytest.fixture
def dense(torch, place):
    return torch.nn.Linear(64, 32, device=place)


@pytest.fixture
def layer(dense):
    return quantized(copy.deepcopy(dense))


def test_conversions_leave_the_blocks_alone(torch, place, new, layer):
    x, blocks = new(3, 64), layer.state_dict()["q8_0"]
    expected = layer(x)
    for convert, dtype in (
        (lambda: layer.type(torch.float32), torch.float32),
        (lambda: layer.share_memory(), torch.float32),
        (lambda: layer.type(torch.DoubleTensor).to(place), torch.float64),
        (lambda: layer.half(), torch.float16),
        (lambda: layer.type(torch.bfloat16), torch.bfloat16),
    ):
        assert convert().weight.dtype == dtype
        assert torch.equal(layer.state_dict()["q8_0"], blocks)
        torch.testing.assert_close(layer(x.to(dtype)).float(), expected, rtol=0.02, atol=0.02)


def test_blocks_that_were_cast_are_refused(torch, new, layer):
    state = layer.state_dict()
    with pytest.raises(RuntimeError, match=r"q8_0 is torch\.bfloat16, and must be torch\.uint8"):
        layer.load_state_dict({name: x.bfloat16() for name, x in state.items()})
    with pytest.raises(RuntimeError, match=r"q8_0 has the shape \[32, 68\]"):
        quantized(torch.nn.Linear(32, 64)).load_state_dict(state)
    for buffer in layer.buffers():
        buffer.data = buffer.data.float()
    x = new(3, 64)
    for use in lambda: layer(x), torch.no_grad()(lambda: layer(x)), layer.state_dict:
        with pytest.raises(cubedock.InvalidArgumentError, match=r"blocks are u8.*f32"):
            use()


@pytest.mark.parametrize("mode", ["enable_grad", "inference_mode"])
def test_the_weight_is_read_and_never_written(torch, new, layer, mode):
    x, init = new(3, 64), torch.nn.init
    with getattr(torch, mode)():
        for change in (
            lambda: init.zeros_(layer.weight),
            lambda: init.kaiming_uniform_(layer.weight),
            lambda: layer.weight.data.__iadd__(1),
            lambda: layer.weight.detach().T[0].mul_(2),
            lambda: layer.weight.chunk(2)[1].zero_(),
            lambda: layer.weight.__setitem__(0, 1),
            lambda: torch.ones(32, 64, device=x.device, out=layer.weight),
            lambda: setattr(layer.weight, "data", new(32, 64)),
            lambda: setattr(layer, "weight", torch.nn.Parameter(new(32, 64))),
        ):
            with pytest.raises(cubedock.UnsupportedError, match="the layer is quantised"):
                change()
        weight = layer.weight
        for own in (
            weight.clone(),
            weight + 0,
            copy.deepcopy(weight),
            pickle.loads(pickle.dumps(weight)),
        ):
            assert type(own) is torch.Tensor
            assert torch.equal(own.mul_(2), 2 * weight)
        for product in torch.matmul, cubedock.matmul:
            torch.testing.assert_close(product(x, weight.T) + layer.bias, layer(x))


def test_compiled_code_reads_the_weight(torch, new, layer, compiled):
    x = new(3, 64)
    assert torch.equal(compiled(lambda x: x @ layer.weight.T)(x), x @ layer.weight.T)


@pytest.mark.parametrize("assign", [False, True])
@pytest.mark.parametrize("source", ["dense", "layer"])
def test_a_layer_is_built_on_meta(request, torch, place, new, layer, source, assign):
    ours, x = quantized(torch.nn.Linear(64, 32, device="meta")), new(3, 64)
    assert ours(x.to("meta")).shape == (3, 32)
    assert copy.deepcopy(ours).state_dict()["q8_0"].shape == (32, 68)
    ours = ours if assign else ours.to_empty(device=place)
    ours.load_state_dict(request.getfixturevalue(source).state_dict(), assign=assign)
    assert torch.equal(ours(x), layer(x))
    assert layer.to("meta").weight.is_meta


def test_f64_and_a_second_format(torch, dense, layer):
    assert torch.equal(quantized(dense.double()).weight, layer.weight.double())
    expected = cubedock.quantize(layer.weight, "q4_0").download_blocks()
    assert quantized(layer, "q4_0").state_dict()["q4_0"].numpy().tobytes() == expected


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_layers_that_compute_their_weights_are_named(torch):
    from torch.nn.utils import parametrizations, prune, weight_norm

    model = torch.nn.Sequential(*(torch.nn.Linear(32, 32) for _ in range(4)))
    weight_norm(model[0])
    parametrizations.weight_norm(model[1])
    prune.l1_unstructured(model[2], "weight", 0.5)
    expected = model[:3](x := torch.randn(2, 32))
    with pytest.warns(UserWarning, match="not quantised.*weight_norm.*: 0, 1, 2$"):
        quantized(model)
    assert type(model[3]) is cubedock.torch.QuantizedLinear
    torch.testing.assert_close(model[:3](x), expected)


def test_tied_layers_share_their_blocks(torch, place, dense):
    nn = torch.nn
    model = nn.ModuleList([dense, nn.Linear(64, 32), nn.Embedding(32, 64)])
    model[1].weight = model[2].weight = weight = dense.weight
    quantized(model)
    assert model[2].weight is weight
    for step in (
        lambda m: m,
        copy.deepcopy,
        lambda m: quantized(m, "q4_0"),
        lambda m: m.cpu(),
        lambda m: m.to("meta").to_empty(device=place),
    ):
        model = step(model)
        assert sum(x.dtype == torch.uint8 for x in model.buffers()) == 1


def test_an_input_of_integers_is_refused(new, layer):
    with pytest.raises(cubedock.InvalidArgumentError, match=r"layer takes .* not torch\.int64"):
        layer(new(3, 64).long())


def test_a_quantized_tensor_is_one_of_cubedocks_own(torch, place, new, layer, compiled):
    w, x = cubedock.QuantizedTensor(layer.state_dict()["q8_0"].to(place), "q8_0"), new(3, 64)
    for multiply in cubedock.matmul, compiled(cubedock.matmul, fullgraph=False):
        y = multiply(x, w.T)
        assert type(y) is cubedock.Tensor
        torch.testing.assert_close(torch.from_dlpack(y) + layer.bias, layer(x))
    with pytest.raises(Exception, match="grad"):
        cubedock.matmul(x.requires_grad_(), w.T)
    with pytest.raises(TypeError, match=r"expected a cubedock\.Tensor, not torch\.Tensor"):
        w.device.default_stream.fill(x, 0)
