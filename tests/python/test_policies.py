import weakref

import numpy as np
import pytest

import cubedock

DESCRIPTORS = [("f16", (3, 5)), ("f32", (2,))]


def test_the_built_in_layout_policies():
    assert cubedock.ContiguousMemoryLayoutPolicy(64).plan(DESCRIPTORS) == cubedock.MemoryPlan(
        128, [("f16", (3, 5), (5, 1), 0), ("f32", (2,), (1,), 64)]
    )
    assert cubedock.PitchedMemoryLayoutPolicy(64).plan(DESCRIPTORS).layouts[0].strides == (8, 1)
    with pytest.raises(ValueError, match="power of two"):
        cubedock.PitchedMemoryLayoutPolicy(48)


def test_a_policy_in_python_lays_out_one_allocation(cpu):
    class ByColumns(cubedock.MemoryLayoutPolicy):
        def strides(self, descriptor):
            return np.cumprod([1, *descriptor.shape[:-1]])

    base, views = ByColumns(16).apply(cpu.default_stream, DESCRIPTORS)
    assert [view.layout[2:] for view in views] == [((1, 3), 0), ((1,), 32)]
    assert {view.buffer for view in views} == {base}


def test_cubes_spread_over_the_axes():
    exact = cubedock.CubeCountSelection(60, (10, 10, 10))
    assert (exact.cube_count, exact.kind) == (cubedock.CubeCount(10, 6, 1), "exact")
    prime = cubedock.CubeCountSelection(59, (10, 10, 10))
    assert (prime.total, prime.has_idle, prime.kind) == (60, True, "approx")
    with pytest.raises(ValueError, match="cannot launch 1001 cubes"):
        cubedock.CubeCountSelection(1001, (10, 10, 10))


def test_a_drop_queue_keeps_items_until_their_fence():
    class Fence:
        passed = False

        def reached(self):
            return self.passed

    queue = cubedock.PendingDropQueue(cubedock.FlushingPolicy(None, 100))
    item, fence = np.empty(1), Fence()
    alive = weakref.ref(item)
    queue.push(item, 99)
    assert not queue.should_flush()
    queue.push(None, 1)
    assert queue.should_flush()
    del item
    queue.flush(lambda: fence)
    queue.poll()
    assert (queue.staged_count, queue.pending_count) == (0, 2)
    assert alive() is not None
    fence.passed = True
    queue.poll()
    assert alive() is None


def test_a_pitch_can_be_aligned_as_asked():
    policy = cubedock.PitchedMemoryLayoutPolicy(256, pitch_alignment=512)
    assert policy.plan([("f16", (2, 35))]).layouts[0].strides == (256, 1)
    with pytest.raises(cubedock.InvalidArgumentError, match="power of two, not 48"):
        cubedock.PitchedMemoryLayoutPolicy(256, 48)
