"""What every operation does with its arguments: arrays to tensors, a command, and the way back."""

from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from . import _native
from ._choice import choose_stream, device_of
from ._current import running_stream
from ._errors import InvalidArgumentError
from ._export import export, is_in_numpys_reach
from ._output import check_output, check_takes_writes, may_overlap
from ._places import HOST
from ._runtime import Device
from ._sharing import Sharing
from ._source import Source, foremost
from ._stream import Stream
from ._tensor import Tensor
from ._transfer import bring, check_recordable


class Call:
    """One call of an operation, on one stream.

    Ask for the `output` of each of its `outs`, then for each `input`, and then `run` it. Each new
    tensor goes through `result`. An operation that changes its operands has no `outs`, and ends
    with `run_in_place`.
    """

    def __init__(
        self,
        name: str,
        operands: dict[str, Any],
        outs: Collection[Any],
        device: Device | str | None,
        stream: Stream | None,
    ) -> None:
        """`operands` go by the names that messages give them."""
        self._name = name
        self._operands = operands
        self._outs: dict[str, Source] = {}
        self._written: dict[Source, Tensor] = {}  # For each of those that is not borrowed.
        # These three are by the array's id, so that one that is passed twice becomes one tensor.
        sources: dict[int, Source] = {}
        self._sources = sources
        self._borrowed: dict[int, _native.Tensor] = {}
        self._tensors: dict[int, Tensor] = {}
        for array in (*operands.values(), *outs):
            if (key := id(array)) not in sources:
                sources[key] = Source(array)

        self.stream = stream = choose_stream(sources.values(), device, stream)
        if stream._graph is not None:
            for role, array in (*operands.items(), *(("out", out) for out in outs)):
                check_recordable(sources[id(array)], f"{name}: {role}")
        self._take_in_place()

    def _take_in_place(self) -> None:
        """Takes the tensors, and borrows each array whose library works on this very stream."""
        stream, device = self.stream, self.stream.device
        in_step = None
        for key, source in self._sources.items():
            if source.tensor is not None:
                self._tensors[key] = source.tensor
                continue
            if source.place != device._place or stream._graph is not None:
                continue
            library = source.library
            if library is not in_step:
                if not (source.is_on_host or stream._wraps(library.current_stream(source.place))):
                    continue
                in_step = library
            try:
                handle = library.borrow(source.array, device._handle)
            except (BufferError, RuntimeError, TypeError):
                continue  # `bring` copies it, or says what is wrong.
            if handle is not None:
                self._borrowed[key] = handle

    def input(self, array: Any) -> _native.Tensor:
        key = id(array)
        if key in self._borrowed:
            return self._borrowed[key]
        if key not in self._tensors:
            self._tensors[key] = bring(self._sources[key], self.stream)
        return self._tensors[key]._handle

    def output(
        self, role: str, array: Any, *, may_be: Collection[str], unread: Collection[str] = ()
    ) -> _native.Tensor:
        """It may be exactly an operand of `may_be`, and may overlap those that are `unread`."""
        key = id(array)
        out = self._sources[key]
        # Where every array is used in place, the core has all that it needs for these checks.
        if out.tensor is None and len(self._borrowed) + len(self._tensors) < len(self._sources):
            operands = self._operands.items()
            read = {name: self._sources[id(x)] for name, x in operands if name not in unread}
            check_output(self._name, role, out, read | self._outs, may_be)
        self._outs[role] = out
        if key in self._borrowed:
            return self._borrowed[key]
        try:
            if key not in self._tensors:
                self._tensors[key] = bring(out, self.stream, copy=False)
            written = self._tensors[key]
        except BufferError:
            written = self.stream.allocate(out.described.dtype, out.described.shape)
        self._written[out] = written
        return written._writable()

    def model(self, *arrays: Any) -> Source:
        """Which of these operands a new result takes after."""
        return foremost([self._sources[id(array)] for array in arrays])

    def run(self, issue: Callable[..., Any], arguments: Collection[Any]) -> Any:
        """Gives `issue(stream, *arguments)`, which queues a command that writes each `output`."""
        stream, written = self.stream, self._written
        if written or self._tensors:
            reads = [tensor._sharing for tensor in self._tensors.values()]
            with stream._using(reads, [tensor._sharing for tensor in written.values()]):
                given = issue(stream._handle, *arguments)
        else:
            given = issue(stream._handle, *arguments)  # The stream is in step with all its memory.
        if self._borrowed and stream.device._place == HOST:
            stream.synchronize()

        for out in self._outs.values():
            if out not in written:
                out.library.note_write(out.array)
            elif written[out] is not self._tensors.get(id(out.array)):
                _copy_back(out, written[out], stream)
        return given

    def result(self, handle: _native.Tensor, model: Source | None) -> Any:
        """A new tensor that the command wrote, as an array like `model`."""
        stream = self.stream
        is_dense = handle.is_contiguous()
        if model is not None and id(model.array) in self._borrowed and is_dense:
            array = model.library.adopt(handle, stream)
            if array is not None:
                return array
        tensor = Tensor._of(handle, Sharing(stream.device))
        if stream._graph is not None:
            stream._graph._writes.add(tensor._sharing)
        if model is None or model.tensor is not None:
            return tensor
        # Other libraries expect a new array to have no padding, whatever `memory.layout` says.
        return _result_like(model, tensor if is_dense else tensor.contiguous(stream=stream), stream)

    def run_in_place(self, written: Collection[str], issue: Callable[[], None]) -> None:
        """`issue` queues a command that may read every `input`, and writes those of these names."""
        stream, tensors = self.stream, self._tensors
        roles = {id(self._operands[role]): role for role in written}
        for key, role in roles.items():
            self._check_written(key, role)
        reads = [tensor._sharing for tensor in tensors.values()]
        with stream._using(reads, [tensors[key]._sharing for key in roles if key in tensors]):
            issue()
        if self._borrowed and stream.device._place == HOST:
            stream.synchronize()
        for key in roles:
            source = self._sources[key]
            if key in self._borrowed:
                source.library.note_write(source.array)
            elif self._is_copy(key):
                _copy_back(source, tensors[key], stream)

    def _is_copy(self, key: int) -> bool:
        tensor, source = self._tensors.get(key), self._sources[key]
        if tensor is None or tensor is source.tensor or tensor.size == 0:
            return False
        return tensor._sharing.lender is not source

    def _check_written(self, key: int, role: str) -> None:
        source = self._sources[key]
        if key not in self._borrowed:
            check_takes_writes(f"{self._name}'s {role}", source)
        for name, array in self._operands.items():
            is_apart = self._is_copy(key) or self._is_copy(id(array))
            if is_apart and may_overlap(source, self._sources[id(array)]):
                raise InvalidArgumentError(
                    f"{self._name} writes {role}, which overlaps "
                    f"{'itself' if array is source.array else name}; "
                    f"{self.stream.device.id} works on a copy, which would not"
                )


def _copy_back(out: Source, written: Tensor, stream: Stream) -> None:
    if out.is_on_host:
        np.asarray(out.described)[...] = stream._read(written)
        out.library.note_write(out.array)
    else:
        there = choose_stream([out], device_of(out))
        there.copy(bring(out, there, copy=False), written)


def _result_like(model: Source, result: Tensor, stream: Stream) -> Any:
    """No one else has `result`, so the array may take over its memory."""
    if model.module is None:
        return result
    if model.is_on_host:
        with stream:
            if model.module is not np:
                return model.module.from_dlpack(export(result, place=HOST))
            values = np.asarray(export(result)) if is_in_numpys_reach(result) else result.numpy()
        return values if result.ndim else values[()]
    if model.place != result.device._place:
        there = choose_stream([model], device_of(model))
        result = bring(Source(result), there).contiguous(stream=there)
    with running_stream(result.device):
        array = model.module.from_dlpack(result)
    if stream._graph is not None:
        stream._graph._results.append(array)
    return array
