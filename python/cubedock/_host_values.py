"""A tensor's values as Python's own."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from ._errors import InvalidArgumentError
from ._records import DType


class HostValues:
    """Each of these waits for the values."""

    if TYPE_CHECKING:

        @property
        def dtype(self) -> DType: ...
        @property
        def shape(self) -> tuple[int, ...]: ...
        @property
        def size(self) -> int: ...
        def numpy(self) -> NDArray[Any]: ...

    def tolist(self) -> Any:
        """Nested lists of Python's numbers, or one number for a tensor with no axis."""
        return self.numpy().tolist()

    def item(self) -> Any:
        """The only element, as a bool, an int or a float."""
        if self.size != 1:
            raise InvalidArgumentError(f"a tensor of {self.size} elements is not one number")
        return self.numpy().item()

    def __bool__(self) -> bool:
        if self.size != 1:
            raise InvalidArgumentError(
                f"the truth of a tensor of {self.size} elements is ambiguous; "
                "use cubedock.any or cubedock.all, or `is` to look for this very tensor"
            )
        return bool(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __index__(self) -> int:
        if self.shape or self.dtype[0] not in "iu":
            raise TypeError(f"a tensor of {self.dtype} and shape {self.shape} is not an integer")
        return int(self)

    def __format__(self, specification: str) -> str:
        if specification and not self.shape:
            return format(self.item(), specification)
        return super().__format__(specification)
