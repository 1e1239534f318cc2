"""The gradients of matmul."""

import pytest

import cubedock

SHAPES = [
    ((3, 4), (4, 2)),
    ((2, 3, 4), (4, 2)),
    ((3, 4), (2, 4, 2)),
    ((2, 1, 3, 2), (2, 2, 2)),
    ((4,), (4, 2)),
    ((4,), (2, 4, 2)),
    ((2, 3, 4), (4,)),
    ((4,), (4,)),
    ((0, 4), (4, 2)),
    ((2, 3, 0), (0, 2)),
]


@pytest.fixture
def leaf(torch, new):
    return lambda *shape: new(*shape, dtype=torch.float64, requires_grad=True)


@pytest.mark.parametrize(("left", "right"), SHAPES, ids=str)
def test_gradcheck_for_each_kind_of_shape(torch, leaf, left, right):
    assert torch.autograd.gradcheck(cubedock.matmul, (leaf(*left), leaf(*right)))


@pytest.mark.parametrize("activation", ["none", "relu", "gelu", "gelu_tanh", "silu"])
def test_gradcheck_with_every_option(torch, leaf, activation):
    def function(a, b, c, bias):
        return cubedock.matmul(a.T, b.T, c=c, bias=bias, alpha=-1.5, beta=3, activation=activation)

    given = leaf(4, 3), leaf(2, 4), leaf(3, 1), leaf(2)
    torch.testing.assert_close(function(*given), function(*(x.detach() for x in given)))
    assert torch.autograd.gradcheck(function, given)
    assert torch.autograd.gradgradcheck(function, given)


def test_a_gradient_lies_as_its_tensor_does(torch, new):
    x, weight = new(2, 5, 4), new(3, 4, requires_grad=True)
    (gradient,) = torch.autograd.grad(cubedock.matmul(x, weight.T).sum(), weight)
    assert gradient.is_contiguous()
    torch.testing.assert_close(gradient, x.sum((0, 1)).expand(3, 4))


@pytest.mark.parametrize(
    ("left", "right", "options"),
    [
        ("bfloat16", "bfloat16", {"out_dtype": "f32"}),
        ("float32", "bfloat16", {}),
        ("float16", "float16", {"bias": [1, 2, 3]}),
    ],
)
def test_mixed_types(torch, place, ints, left, right, options):
    a, b = (
        torch.tensor(ints(*shape), device=place, dtype=getattr(torch, name), requires_grad=True)
        for shape, name in (((2, 32), left), ((3, 32), right))
    )
    weights = torch.tensor(ints(2, 3), device=place)
    ours = torch.autograd.grad((cubedock.matmul(a, b.T, **options) * weights).sum(), (a, b))
    theirs = torch.autograd.grad(((a.float() @ b.T.float()) * weights).sum(), (a, b))
    torch.testing.assert_close(ours, theirs, rtol=0, atol=0)


def test_an_operand_that_has_changed_since_is_noticed(torch, leaf):
    a, b = leaf(2, 2), leaf(2, 2).detach()
    y = cubedock.matmul(a, b)
    cubedock.negative(b, out=b)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()


def test_compiled_gradients(torch, leaf, compiled):
    def loss(a, b, bias):
        return cubedock.matmul(a, b, bias=bias, activation="silu").square().sum()

    function = compiled(loss, dynamic=True)
    for rows in 3, 6:
        given = leaf(2, rows, 4), leaf(4, 5), leaf(5)
        expected = torch.nn.functional.silu(given[0] @ given[1] + given[2]).square().sum()
        torch.testing.assert_close(
            torch.autograd.grad(function(*given), given), torch.autograd.grad(expected, given)
        )


@pytest.mark.filterwarnings("ignore:The .grad attribute")
def test_a_backward_pass_inside_a_compiled_function(torch, leaf, compiled):
    a, b = leaf(2, 3), leaf(3, 4)
    y = cubedock.matmul(a, b)
    compiled(lambda y: y.sum().backward(), fullgraph=False)(y)
    torch.testing.assert_close(b.grad, a.sum(0)[:, None].expand(3, 4))
