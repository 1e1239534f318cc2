"""Drawing the blocks of quantised tensors."""

import numpy as np

from cubedock import QuantizedTensor

# A block's values and bytes, and where its f16 factors are.
FORMATS = {
    "q4_0": (32, 18, [0]),
    "q4_1": (32, 20, [0, 2]),
    "q5_0": (32, 22, [0]),
    "q5_1": (32, 24, [0, 2]),
    "q8_0": (32, 34, [0]),
    "q4_k": (256, 144, [0, 2]),
    "q5_k": (256, 176, [0, 2]),
    "q6_k": (256, 210, [208]),
    "mxfp4": (32, 17, []),
    "int4_g32": (32, 20, [0]),
    "int4_g64": (64, 36, [0]),
    "int4_g128": (128, 68, [0]),
}


def draw_blocks(draw, format, shape):
    """Bytes of shape [..., n, a row's bytes], whose values are of a moderate size."""
    values, size, factors = FORMATS[format]
    blocks = draw.random.integers(0, 256, (*shape[:-1], shape[-1] // values, size), np.uint8)
    for at in factors:
        drawn = draw.random.normal(0, 0.1 if values < 256 else 0.002, (*blocks.shape[:-1], 1))
        blocks[..., at : at + 2] = drawn.astype(np.float16).view(np.uint8)
    if format == "mxfp4":
        blocks[..., 0] = 122 + blocks[..., 0] % 6
    if format.startswith("int4"):
        blocks[..., 2:4] &= np.array([15, 0], np.uint8)
    return blocks.reshape(*shape[:-1], shape[-1] // values * size)


def place(draw, blocks, format, shape, repack, offsets=None):
    """In a buffer of 0xFF bytes, which a plain one may start anywhere in."""
    stream = draw.device.default_stream
    offset = 16 if repack else draw.choice(offsets or (0, 0, 1, 2, 4, 16))
    size = QuantizedTensor.size_for(format, shape, repack=repack, device=draw.device)
    buffer = stream.allocate_buffer(offset + size + 256)
    stream.upload_bytes(buffer, b"\xff" * buffer.size)
    w = QuantizedTensor.from_buffer(buffer, format, shape, offset=offset, repack=repack)
    w.upload_blocks(blocks)
    return w
