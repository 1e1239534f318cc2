"""Hands a tensor's methods the operations, which lie above it."""

import copyreg

from . import _elementwise, _pickling, _reduce
from ._matmul import matmul
from ._operators import FUNCTIONS
from ._subscripts import assign, gather
from ._tensor import Tensor


def wire_tensors() -> None:
    FUNCTIONS.update({name: getattr(_elementwise, name) for name in _elementwise.__all__})
    FUNCTIONS.update(matmul=matmul, any=_reduce.any, gather=gather, assign=assign)
    copyreg.pickle(Tensor, _pickling.reduce)
