"""Times a bf16 product whose operands' rows start at multiples of 2 to 512 bytes."""

import argparse

import cubedock

REPEATS = 50


def rows(stream: cubedock.Stream, count: int, length: int, alignment: int) -> cubedock.Tensor:
    """Ones, whose rows lie an odd multiple of the alignment apart."""
    step = alignment // 2
    pitch = (-(-length // step) | 1) * step
    layout = cubedock.TensorLayout("bf16", (count, length), (pitch, 1))
    tensor = cubedock.Tensor(stream.allocate_buffer(2 * count * pitch), *layout)
    stream.fill(tensor, 1)
    return tensor


def seconds_for(device: cubedock.Device, m: int, side: int, alignment: int) -> float:
    stream = device.create_stream()
    a, b, d = (rows(stream, count, side, alignment) for count in (m, side, m))

    def products(recorder: cubedock.Stream) -> None:
        for _ in range(REPEATS):
            cubedock.matmul(a, b.T, out=d, stream=recorder)

    graph = device.record(products)
    stream.replay(graph)
    start = stream.create_timestamp()
    stream.replay(graph)
    return stream.create_timestamp().seconds_since(start) / REPEATS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--side", type=int, default=4100, help="N and K")
    flags = parser.parse_args()
    device = cubedock.device(flags.device)
    for alignment in (2, 16, 32, 64, 128, 256, 512):
        times = [
            f"M = {m}: {1e6 * seconds_for(device, m, flags.side, alignment):8.1f} us"
            for m in (16, flags.side)
        ]
        print(f"{alignment:4} bytes", *times, sep="    ")


if __name__ == "__main__":
    main()
