"""A quantised layer's `weight`. It is a copy, so a write to it would be lost."""

from collections.abc import Callable
from typing import Any, NoReturn

import torch

from .._errors import UnsupportedError
from ._packing import tensors_in
from ._state import as_plain_tensors, memory_of, version_of


def refuse_change() -> NoReturn:
    raise UnsupportedError(
        "the layer is quantised, so its weight cannot be changed; load_state_dict gives it new "
        "values, and weight.clone() is a tensor of your own"
    )


class Fixed(torch.Tensor):  # type: ignore[misc]
    """It and its views refuse to be written. What is computed from it is a plain tensor."""

    @classmethod
    def __torch_function__(
        cls, function: Callable[..., Any], _: Any, arguments: Any = (), named: Any = None
    ) -> Any:
        fixed = [x for x in tensors_in((arguments, named)) if type(x) is cls]
        with as_plain_tensors():
            before = {(memory_of(x), version_of(x)) for x in fixed}
            made = function(*arguments, **(named or {}))
            if before != {(memory_of(x), version_of(x)) for x in fixed}:
                refuse_change()
            memories = {memory for memory, _ in before}
            for x in tensors_in(made):
                if type(x) is torch.Tensor and memory_of(x) in memories:
                    x.__class__ = cls
        return made

    def __deepcopy__(self, memo: object) -> torch.Tensor:
        return self.clone()

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self.clone().__reduce_ex__(protocol)
