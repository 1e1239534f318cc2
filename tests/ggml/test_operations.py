"""ggml's test-backend-ops. It passes what a backend declines, so the cases that ran are counted."""

import re
import subprocess

import pytest
from llama import BACKENDS, BUILD, environment_for

FORMATS = "f32|f16|q4_0|q8_0|q4_K|q6_K|mxfp4"

# Operations, a pattern for their parameters, and the cases that must run.
SAMPLES = {
    "formulas": (
        "GELU,TANH,SWIGLU,SWIGLU_OAI,GEGLU,SCALE,CLAMP,SUM_ROWS,SOFTCAP,ADD_RMS_NORM,DIV",
        r"^type=f32,ne(_a)?=\[(5,7,11,13|10,5,4,3|10,10,10,10|64,5,4,3)\]",
        48,
    ),
    "softmax": ("SOFT_MAX", r"ne=\[15,15,1,[13]\].*m_prec=f16.*scale=0.1", 4),
    "rope": ("ROPE", r"type=f32,ne_a=\[(128,32|80,32),2,1\].*fs=1.4.*ef=0.7.*af=1.4.*v=0", 6),
    "heads": ("ROPE_SET_ROWS,RMS_NORM_MUL_ROPE", r"\[128,32,(1|2|8),1\]", 16),
    "router": ("TOPK_MOE", r"ne=\[8,22,1,1\].*scale_w=2", 12),
    "rows": ("GET_ROWS,SET_ROWS,ADD_ID", r"^type(_a)?=(f16|q8_0),.*v=0", 18),
    "copies": ("CPY", r"^type_src=(f32|q8_0),type_dst=(f32|q8_0),.*\[256,", 13),
    "products": ("MUL_MAT", rf"^type_a=({FORMATS}),type_b=f32,m=16,n=(1|9),k=256,bs=\[1,1\]", 34),
    "batches": ("MUL_MAT", r"^type_a=(f16|q8_0),type_b=f32,m=16,n=(1|16),k=256,.*nr=\[2,2\]", 4),
    "experts": ("MUL_MAT_ID", r"^type_a=(q4_K|mxfp4),.*n_mats=4,n_used=2,.*n=(1|32),k=256", 8),
    "attention": (
        "FLASH_ATTN_EXT",
        r"hsk=64,.*nr23=\[4,1\],kv=512,nb=3,mask=1,.*f32,type_K=f16",
        4,
    ),
}


def cases_passed(backend, folder, *options):
    command = [BUILD / "bin/test-backend-ops", "test", "-b", "CUBEDOCK0", *options]
    environment = environment_for(backend, folder)
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    lines = (result.stdout + result.stderr).splitlines()
    report = "\n".join(line for line in lines if not re.search("OK|not supported", line))
    assert result.returncode == 0, report
    assert f"Device description: {backend}:" in result.stdout, report
    return int(re.search(r"(\d+)/\1 tests passed", result.stdout)[1])


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("name", SAMPLES)
def test_a_sample_passes(name, backend, tmp_path):
    operations, pattern, count = SAMPLES[name]
    assert cases_passed(backend, tmp_path, "-o", operations, "-p", pattern) == count


@pytest.mark.parametrize("backend", BACKENDS)
def test_every_case_passes(backend, tmp_path):
    assert cases_passed(backend, tmp_path) == 6372
