"""Tells `torch.as_tensor` and `torch.asarray`, which must copy, from `torch.from_dlpack`.

The first two call the third, so `__dlpack__` gets the same arguments from all. But they are native
code that first looks for `__cuda_array_interface__`. So an export is a conversion if the caller of
`from_dlpack` is still at the instruction during which that probe came.
"""

import threading
from types import FrameType


class _LastProbe(threading.local):
    site: object = None


_last_probe = _LastProbe()


def _site(tensor: object, frame: FrameType | None) -> object:
    return frame and (id(tensor), id(frame), frame.f_code, frame.f_lasti)


def note_probe(tensor: object, prober: FrameType | None) -> None:
    _last_probe.site = _site(tensor, prober)


def follows_probe(tensor: object, consumer: FrameType | None) -> bool:
    """`consumer` is the frame that called `__dlpack__`."""
    site, _last_probe.site = _last_probe.site, None
    return site is not None and consumer is not None and site == _site(tensor, consumer.f_back)
