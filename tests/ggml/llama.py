"""Runs llama.cpp's programs with the backend.

CUBEDOCK_BUILD names the build folder, and CUBEDOCK_TEST_DEVICES the backends to try.
"""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("CUBEDOCK_BUILD", ROOT / "build"))
BACKENDS = os.environ.get("CUBEDOCK_TEST_DEVICES", "cpu,vulkan").split(",")


def environment_for(backend, folder):
    config = folder / "config.yaml"
    config.write_text(f"backends: [{backend}]\n")
    return os.environ | {
        "CUBEDOCK_CONFIG": str(config),
        "GGML_BACKEND_PATH": str(BUILD / "lib/libggml-cubedock.so"),
        "GGML_DISABLE_VULKAN": "1",
        # Or llama.cpp's idle threads would spin on the cores that the backend needs.
        "OMP_WAIT_POLICY": "passive",
    }
