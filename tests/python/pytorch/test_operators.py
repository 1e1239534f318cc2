"""Every function and kernel as a custom operator."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from calls import CALLS, all_calls, as_tuple, norm_and_top, operands, scaled_sum

import cubedock
from cubedock import lang

each_call = pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)


def operators_of(torch, function, *arguments):
    """Each of cubedock's that the function calls, with its arguments as they were before."""
    seen = []

    class Watcher(torch.utils._python_dispatch.TorchDispatchMode):
        def __torch_dispatch__(self, operator, types, given=(), named=None):
            if operator.namespace == "cubedock":
                copies = torch.utils._pytree.tree_map_only(torch.Tensor, torch.clone, given)
                seen.append((operator, copies))
            return operator(*given, **(named or {}))

    with Watcher():
        function(*arguments)
    return seen


def test_importing_cubedock_does_not_import_pytorch(torch, run_python):
    run_python(f"""
        import sys
        sys.path.append({torch.__path__[0].removesuffix("torch")!r})
        import cubedock
        cubedock.matmul([[1.0]], [[2.0]], device="cpu")
        assert "torch" not in sys.modules
    """)


@each_call
def test_opcheck(torch, place, call):
    ((operator, arguments),) = operators_of(torch, call, *operands(torch, place))
    torch.library.opcheck(operator, arguments)


def test_opcheck_with_gradients(torch, place):
    for name in "matmul", "softmax":
        ((operator, (tensors, *rest)),) = operators_of(torch, CALLS[name], *operands(torch, place))
        # The last of the checks runs the backward pass.
        checks = {} if name == "matmul" else {"test_utils": "test_autograd_registration"}
        torch.library.opcheck(operator, ([x.requires_grad_() for x in tensors], *rest), **checks)


def quantized_operators(torch, place):
    layer = torch.nn.Linear(32, 3, device=place)
    cubedock.torch.swap_linear_layers(layer, quantize="q8_0")
    return operators_of(torch, lambda x: (layer(x), layer.weight), torch.randn(2, 32, device=place))


def test_opcheck_of_a_quantized_layer(torch, place):
    (product, (tensors, *rest)), expansion = quantized_operators(torch, place)
    tensors = [x.detach().requires_grad_(x.is_floating_point()) for x in tensors]
    torch.library.opcheck(product, (tensors, *rest))
    torch.library.opcheck(*expansion)


def test_every_operator_is_tried(torch):
    seen = operators_of(torch, all_calls, *operands(torch, "cpu"))
    seen += quantized_operators(torch, "cpu")
    tried = {operator.name().removesuffix("_into") for operator, _ in seen}
    registered = {x for x in torch._C._dispatch_get_all_op_names() if x.startswith("cubedock::")}
    untried = {name.removesuffix("_into") for name in registered} - tried
    assert untried == {"cubedock::no_gradient"}  # It only raises.


@each_call
def test_results_are_those_of_own_tensors(torch, place, call):
    given = operands(torch, place)
    results = as_tuple(call(*given))
    with cubedock.device(place).create_stream():  # This takes the long way.
        expected = as_tuple(call(*given))
    torch.testing.assert_close(results, expected, rtol=0, atol=0)
    without_data = as_tuple(call(*(x.to("meta") for x in given)))
    assert [(x.dtype, x.shape) for x in without_data] == [(x.dtype, x.shape) for x in results]


def test_one_graph_serves_every_number_of_rows(torch, place, compiled):
    function = compiled(all_calls)
    for rows, may_compile in (5, True), (7, False), (3, False):
        given = operands(torch, place, rows)
        for x in given[::2]:
            torch._dynamo.mark_dynamic(x, 0)
        with torch.compiler.set_stance("default" if may_compile else "fail_on_recompile"):
            # Not to the bit: on CPU tensors, the plain calls may run on a card.
            torch.testing.assert_close(function(*given), all_calls(*given))


def test_a_program_that_compiles_before_all_else(torch, run_python):
    run_python(f"""
        import sys
        sys.path.append({torch.__path__[0].removesuffix("torch")!r})
        import cubedock, torch
        square = torch.compile(lambda x: cubedock.matmul(x, x), backend="eager", fullgraph=True)
        assert square(torch.ones(2, 2)).sum() == 8
    """)


def test_a_compiled_function_sees_what_changes_around_it(torch, new, compiled):
    settings = {"factor": 2}
    fused = cubedock.fuse(lambda x: x * settings["factor"])
    function, x = compiled(lambda f, x: f(x)), new(4)
    assert torch.equal(function(fused, x), 2 * x)
    settings["factor"] = 3
    assert torch.equal(function(fused, x), 3 * x)
    assert torch.equal(function(cubedock.fuse(lambda x: -x), x), -x)

    hidden = new(4)
    with pytest.raises(Exception, match="must be an argument"):
        function(cubedock.fuse(lambda x: cubedock.add(x, hidden)), x)


def test_a_compiled_kernel_takes_constants(torch, new, compiled):
    @lang.kernel
    def apply(x, y, *, step: lang.Constant, times: lang.Constant[int]):
        value = x[lang.unit_pos()]
        for _ in range(times):
            value = step(value)
        y[lang.unit_pos()] = value

    def adding(amount):
        return lambda value: value + amount

    function = compiled(lambda x, y, step: apply(x, y, step=step, times=2, cube_size=4))
    x, y = new(4).round(), new(4)
    for amount in 1, 5:
        function(x, y, adding(amount))
        assert torch.equal(y, x + 2 * amount)


def test_a_call_on_own_tensors_only_breaks_the_graph(torch, new, compiled):
    own, x = cubedock.ones(3, device="cpu"), new(3)

    def function(x):
        return x + 1, cubedock.sum(own), cubedock.negative(cubedock.asarray(x) + x)

    found = compiled(function, fullgraph=False)(x)
    assert [y.tolist() for y in found] == [(x + 1).tolist(), 3, (-2 * x).tolist()]


@pytest.mark.filterwarnings("ignore")
def test_other_tracers_see_the_operators(torch, place):
    class Model(torch.nn.Module):
        def forward(self, x, w):
            return cubedock.softmax(cubedock.matmul(x, w))

    first, second = operands(torch, place)[:2], operands(torch, place)[:2]
    for traced in (
        torch.export.export(Model(), first).module(),
        torch.fx.experimental.proxy_tensor.make_fx(Model())(*first),
        torch.jit.trace(Model(), first),
    ):
        assert torch.equal(traced(*second), Model()(*second))


def test_an_eager_call_goes_around_the_dispatcher(torch, place):
    x, w, _ = operands(torch, place)
    with torch.no_grad(), torch.autograd.profiler.profile() as profile:
        y = cubedock.matmul(x, torch.nn.Parameter(w))
    assert not [event for event in profile.function_events if "cubedock" in event.name]
    torch.testing.assert_close(y, x @ w)
    y.resize_(1000)  # Its memory is PyTorch's own.


def test_a_parameter_needs_no_detach_where_no_gradient_is_kept(torch, new):
    w = torch.nn.Parameter(new(3, 3))
    for mode in torch.no_grad, torch.inference_mode:
        with mode():
            assert not cubedock.exp(w).requires_grad
            np.testing.assert_array_equal(cubedock.asarray(w).numpy(), w.detach().cpu())
            assert cubedock.matmul(w, cubedock.asarray(w)).shape == (3, 3)
    with pytest.raises(BufferError, match="detach"):
        cubedock.asarray(w)


def test_autocast(torch, place, new, compiled):
    def function(x, w):
        q = x.view(1, 1, 5, 8)
        with torch.autocast(place, torch.bfloat16):
            return cubedock.matmul(x, w, bias=w[0]), cubedock.attention(q, q, q), cubedock.exp(x)

    x, w = new(5, 8), new(8, 8, requires_grad=True)
    expected = cubedock.matmul(x.bfloat16(), w.bfloat16(), bias=w[0].bfloat16())
    for results in function(x, w), compiled(function)(x, w):
        assert [y.dtype for y in results] == [torch.bfloat16, torch.bfloat16, torch.float32]
        assert torch.equal(results[0], expected)
        assert torch.autograd.grad(results[0].sum(), w)[0].dtype == torch.float32


def test_pytorchs_types_name_a_result(torch, new):
    x = new(4, 4, dtype=torch.bfloat16, requires_grad=True)
    assert cubedock.matmul(x, x, out_dtype=torch.float32).dtype == torch.float32
    assert cubedock.astype(x.detach().float(), torch.bfloat16).equal(x)


@pytest.mark.parametrize("name", ["softmax", "top_k", "fused", "kernel", "in_place", "put"])
@pytest.mark.parametrize("is_compiled", [False, True], ids=["eager", "compiled"])
def test_a_missing_gradient_is_named_once_it_is_asked_for(
    torch, place, compiled, name, is_compiled
):
    x, w, i = operands(torch, place)
    call = compiled(CALLS[name]) if is_compiled else CALLS[name]
    expected = as_tuple(CALLS[name](x, w, i))[0]
    y = as_tuple(call(x.requires_grad_(), w, i))[0]
    assert torch.equal(y, expected)
    known_as = {"fused": norm_and_top, "kernel": scaled_sum, "in_place": cubedock.add}.get(name)
    subject = getattr(known_as, "__name__", name)
    with pytest.raises(cubedock.UnsupportedError, match=f"{subject}.* has no gradient"):
        y.sum().backward()


def test_a_kernel_prints(torch, place, capfd):
    @lang.kernel
    def show(x):
        print("x[1] is", x[1])

    show(torch.arange(3, device=place), device=place)
    assert capfd.readouterr().out == "x[1] is 1\n"


def test_threads_share_a_stream(torch, place):
    def total(value):
        x = torch.full((64, 64), float(value), device=place)
        return [cubedock.sum(cubedock.matmul(x, x), device=place).item() for _ in range(50)]

    with ThreadPoolExecutor(4) as pool:
        assert [*pool.map(total, range(4))] == [[64**3 * value**2] * 50 for value in range(4)]


def test_tensors_at_one_address_are_told_apart(torch, place):
    memory = torch.arange(16, dtype=torch.int32, device=place)
    square = memory.view(4, 4)
    for x in memory, memory[:8], memory[::2], square, square.T, memory.view(torch.uint8), memory[0]:
        assert torch.equal(cubedock.positive(x, device=place), x)
