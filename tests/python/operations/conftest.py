"""Seeded property tests of the operations. They need only NumPy, PyTorch and pytest.

CUBEDOCK_TEST_DRAWS multiplies the number of cases that each test draws.
CUBEDOCK_TEST_SEED gives other cases.
CUBEDOCK_TEST_LARGE=1 runs the tests that are marked `large`.
"""

import os
import zlib

import pytest

pytest.register_assert_rewrite("support")

from support import Draw  # noqa: E402


def pytest_configure(config):
    config.addinivalue_line("markers", "large: has more than 2^31 elements")


def pytest_runtest_setup(item):
    if item.get_closest_marker("large") and os.environ.get("CUBEDOCK_TEST_LARGE") != "1":
        pytest.skip("it takes gigabytes; set CUBEDOCK_TEST_LARGE=1")


@pytest.fixture
def draw(request, device):
    """Draws cases for `device`, from a seed that is the test's own."""
    seed = int(os.environ.get("CUBEDOCK_TEST_SEED", "0"))
    return Draw(device, [seed, zlib.crc32(request.node.name.encode())])
