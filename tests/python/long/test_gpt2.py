"""examples/gpt2.py against `transformers`. It downloads the model: run `tools/dev test-gpt2`.

With `-k random` it downloads nothing, and runs wherever PyTorch and `transformers` are installed.
"""

import itertools
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import transformers
from numpy.testing import assert_allclose

import cubedock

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


def test_logits_with_random_weights_are_those_of_transformers(device, tmp_path):
    torch.manual_seed(1)
    config = transformers.GPT2Config(n_layer=3, n_head=4, n_embd=256, n_positions=128)
    reference = transformers.GPT2LMHeadModel(config).eval().requires_grad_(False)
    for parameter in reference.parameters():  # The biases and the norms start as constants.
        parameter += 0.05 * torch.randn_like(parameter)
    reference.save_pretrained(tmp_path)
    tokens = torch.randint(config.vocab_size, (config.n_positions,))
    expected = reference(tokens[None]).logits[0].numpy()

    model = example["GPT2"](tmp_path, device)
    caches, on_device = model.create_caches(), cubedock.asarray(tokens, device=device)
    # A prompt, single tokens, and a second prompt that fills the context.
    for seen, total in itertools.pairwise([0, 37, 38, 39, 40, 128]):
        positions = cubedock.arange(seen, total, device=device)
        logits = model.next_logits(on_device[seen:total], positions, caches)
        assert_allclose(logits.numpy(), expected[total - 1], atol=1e-4)
