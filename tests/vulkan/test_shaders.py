"""Every embedded shader is valid SPIR-V, those that only a card can run among them.

glslc has written invalid code without a word, and a driver may crash on it.
CUBEDOCK_SHADERS names the plugin's build folder.
"""

import os
import re
import struct
import subprocess
from pathlib import Path


def test_every_embedded_shader_is_valid():
    folder = Path(os.environ["CUBEDOCK_SHADERS"])
    names = re.findall(r'#include "(\w+\.inc)"', (folder / "shaders.cpp").read_text())
    assert "streamed.inc" in names
    for name in names:
        words = [int(word, 16) for word in re.findall(r"0x\w+", (folder / name).read_text())]
        result = subprocess.run(
            ["spirv-val", "--target-env", "vulkan1.3", "-"],
            input=struct.pack(f"<{len(words)}I", *words),
            capture_output=True,
            check=False,
        )
        assert result.returncode == 0, f"{name}: {result.stderr.decode()}"
