"""examples/gpt2.py against `transformers`. It downloads the model: run `tools/dev test-gpt2`."""

import itertools
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
import transformers

EXAMPLE = Path(__file__).resolve().parents[3] / "examples/gpt2.py"
PROMPT = "The best way to learn is"
example = runpy.run_path(str(EXAMPLE))


@pytest.fixture(scope="module")
def folder():
    return example["find_model"]("openai-community/gpt2")


@pytest.fixture(scope="module")
def reference(folder):
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_file=str(folder / "tokenizer.json"))
    prompt = tokenizer(PROMPT, return_tensors="pt").input_ids
    model = transformers.GPT2LMHeadModel.from_pretrained(folder, dtype="float32")
    tokens = model.generate(prompt, max_new_tokens=32, do_sample=False)[0].tolist()
    return tokens[:-32], tokens[-32:], tokenizer.decode(tokens)


def test_32_greedy_tokens_are_those_of_transformers(device, folder, reference):
    prompt, expected, _ = reference
    tokens = list(itertools.islice(example["GPT2"](folder, device).generate(prompt), 32))
    assert tokens == expected


def test_the_command_prints_the_same_text_from_a_folder(folder, reference):
    command = [sys.executable, EXAMPLE, PROMPT, "--model", folder]
    assert subprocess.check_output(command, text=True) == reference[2] + "\n"
