"""What PyTorch is doing with a call's tensors. Its private functions are asked only here."""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch._subclasses.fake_tensor import FakeTensor
from torch._subclasses.functional_tensor import FunctionalTensor
from torch.autograd import forward_ad

from .._dtypes import ELEMENTS

TYPES = {word: getattr(torch, element.numpy_name) for word, element in ELEMENTS.items()}
WORDS = {dtype: word for word, dtype in TYPES.items()}

_PLAIN = torch.Tensor, torch.nn.Parameter
_STAND_INS = FakeTensor, FunctionalTensor
BUILT_IN = *_PLAIN, *_STAND_INS
_Tensor = torch.Tensor
_count_modes = torch._C._len_torch_dispatch_stack
_is_jit_tracing = torch._C._is_tracing
_is_transforming = torch._C._are_functorch_transforms_active
_is_grad_enabled = torch.is_grad_enabled

may_autocast = torch._C._is_any_autocast_enabled
as_plain_tensors = torch._C.DisableTorchFunctionSubclass
below_autograd = torch._C._AutoDispatchBelowAutograd


def is_watched(values: Iterable[Any], counts_gradients: bool = True) -> bool:
    """Every eager call asks this, and the functions below tell why it holds."""
    if (_count_modes() and _has_modes()) or _is_jit_tracing() or _is_transforming():
        return True
    if forward_ad._current_level >= 0:
        return True
    for x in values:
        if type(x) not in _PLAIN:
            if x is None or not isinstance(x, _Tensor):
                continue
            if not _is_plain(x):
                return True
        if (counts_gradients and x.requires_grad and _is_grad_enabled()) or x.is_neg() or x.is_meta:
            return True
    return False


def is_traced(tensors: Iterable[torch.Tensor]) -> bool:
    """Whether the tensors have no data, or something must see each operator."""
    if _has_modes() or _is_jit_tracing():
        return True
    return any(isinstance(x, _STAND_INS) or x.is_meta for x in tensors)


def needing_gradients(tensors: Iterable[torch.Tensor]) -> list[torch.Tensor]:
    return [x for x in tensors if x.requires_grad] if _is_grad_enabled() else []


def is_ordinary(x: torch.Tensor) -> bool:
    """Whether it is strided numbers of one of cubedock's types, or stands in for such."""
    if not (_is_plain(x) or isinstance(x, _STAND_INS)) or x.dtype not in WORDS:
        return False
    if x.layout != torch.strided or x.is_nested or _is_transforming():
        return False
    return forward_ad._current_level < 0 or forward_ad.unpack_dual(x).tangent is None


def memory_of(x: torch.Tensor) -> int | None:
    """Something that a tensor has in common with its views alone."""
    return x.untyped_storage()._cdata if torch._C._has_storage(x) else None


def version_of(x: torch.Tensor) -> int:
    """It changes with each write, except in an inference tensor."""
    return 0 if x.is_inference() else x._version


def example_of(x: Any, otherwise: int = 64) -> Any:
    """A value that a symbol may have. To ask it so does not tie a compiled graph to that value."""
    if isinstance(x, tuple | list):
        return tuple(map(example_of, x))
    if not isinstance(x, torch.SymInt | torch.SymFloat | torch.SymBool):
        return x
    return x.node.pytype(otherwise if x.node.hint is None else x.node.hint)


def allocator_for(device: torch.device) -> Callable[..., torch.Tensor]:
    """It takes a shape, strides and a type."""

    def usual(shape: Any, strides: Any, dtype: torch.dtype) -> torch.Tensor:
        return torch.empty_strided(shape, strides, dtype=dtype, device=device)

    # What PyTorch's generated code calls. It takes a third of the time, and the current device.
    quick = getattr(torch._C._dynamo.guards, f"_empty_strided_{device.type}", usual)
    if device.type == "cpu" or torch.cuda.device_count() == 1:
        return quick
    return lambda *form: (quick if torch.cuda.current_device() == device.index else usual)(*form)


def _is_plain(x: torch.Tensor) -> bool:
    return type(x).__torch_dispatch__ is _Tensor.__torch_dispatch__


def _has_modes() -> bool:
    key = torch._C.DispatchKey.Python
    return _count_modes() > 0 and not torch._C._dispatch_tls_is_dispatch_key_excluded(key)
