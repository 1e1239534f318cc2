"""Hands a tensor's methods the operations, which lie above it."""

import copyreg

from . import _elementwise, _pickling, _reduce
from ._matmul import matmul
from ._operators import FUNCTIONS, REDUCTIONS
from ._subscripts import assign, gather
from ._tensor import Tensor


def wire_tensors() -> None:
    FUNCTIONS.update({name: getattr(_elementwise, name) for name in _elementwise.__all__})
    FUNCTIONS.update({name: getattr(_reduce, name) for name in REDUCTIONS})
    FUNCTIONS.update(matmul=matmul, gather=gather, assign=assign)
    copyreg.pickle(Tensor, _pickling.reduce)
