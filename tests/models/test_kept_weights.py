"""A local model's 8-bit weights on disk, and the kernels that multiply by them."""

import logging
import subprocess
import sys

import pytest

from demur.core.calls import Request
from demur.core.shape import OneOf
from demur.models.local import kept, kept_weights, linears, products
from tests.support.tiny_models import byte_tokenizer, replies, tiny, torch

TOKENIZER = byte_tokenizer()
REQUEST = Request("Which planet is red?", 4, (OneOf(("A", "B")),) * 3, logprobs=True)

pytestmark = pytest.mark.skipif(not products.kernels(), reason="this processor has no int8 kernel")


@pytest.fixture
def model(tmp_path):
    tiny(tmp_path / "model", TOKENIZER, "llama")
    return tmp_path / "model"


@pytest.fixture
def assets(tmp_path, monkeypatch):
    """Where the weights are kept, even those of a tiny model."""
    monkeypatch.setattr(kept.constants, "HF_ASSETS_CACHE", tmp_path / "assets")
    monkeypatch.setattr(kept, "_LEAST_BYTES", 0)
    return tmp_path / "assets"


def reply(model):
    (found,) = replies(model, [REQUEST], dtype="int8")
    assert found.tokens
    return found


def test_kept_weights_give_the_same_reply_without_being_converted_again(
    model, request, monkeypatch
):
    converted = reply(model)
    request.getfixturevalue("assets")
    assert reply(model) == converted
    monkeypatch.setattr(kept_weights, "rounded", None)
    assert reply(model) == converted


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: data[:-200] + bytes(255 - one for one in data[-200:]),
    ],
    ids=["empty", "cut short", "other numbers"],
)
def test_a_damaged_file_is_made_again(model, assets, damage):
    expected = reply(model)
    whole = {file: file.read_bytes() for file in assets.rglob("*.safetensors")}
    assert whole
    for file, data in whole.items():
        file.write_bytes(damage(data))
    assert reply(model) == expected
    assert {file: file.read_bytes() for file in whole} == whole


def test_a_changed_model_replaces_what_was_kept_of_it(model, assets, tmp_path):
    before = reply(model)
    for folder in (model, tmp_path / "copy"):
        tiny(folder, TOKENIZER, "llama", initializer_range=0.3)
    after = reply(model)
    assert len({file.parent for file in assets.rglob("*.safetensors")}) == 1
    assert before != after == reply(tmp_path / "copy")


def test_a_model_runs_where_nothing_can_be_kept(model, request, caplog):
    expected = reply(model)
    request.getfixturevalue("assets").write_text("a file, where a folder should be")
    with caplog.at_level(logging.WARNING):
        assert reply(model) == expected
    assert caplog.text.count("set HF_ASSETS_CACHE") == 1


@pytest.mark.parametrize(
    "kernel", [products.by_convolution, products.by_fbgemm, products.without_packing]
)
@pytest.mark.parametrize("rows", [1, 7, 130])
def test_each_kernel_gives_the_product_of_the_rounded_numbers(kernel, rows):
    torch.manual_seed(rows)
    weights = linears.rounded(linears.Weights("layer", torch.randn(48, 256), None))
    inputs = torch.randn(rows, 256)
    peaks = inputs.abs().amax(-1, keepdim=True)
    steps = (inputs / peaks * 127).round()
    expected = steps * peaks / 127 @ (weights.steps * weights.scales[:, None]).T
    with products.quietly():
        found = kernel(weights)(inputs, peaks)
    # An input that lies halfway between two steps may round either way.
    torch.testing.assert_close(found, expected, atol=0.1, rtol=0)


@pytest.mark.skipif(products.without_packing not in products.kernels(), reason="no AVX-512 VNNI")
def test_a_layer_gives_the_very_same_numbers_before_and_after_it_is_packed():
    torch.manual_seed(0)
    weights = linears.rounded(linears.Weights("layer", torch.randn(48, 2048), None))
    inputs, packed = torch.randn(1, 500, 2048), []
    peaks = inputs.abs().amax(-1, keepdim=True)

    def pack(weights):
        packed.append(weights)
        return products.by_fbgemm(weights)

    product = products.packing_later(pack, weights)
    first = product(inputs.clone(), peaks)
    assert not packed
    with products.quietly():
        assert all(product(inputs.clone(), peaks).equal(first) for _ in range(100))
    assert len(packed) == 1


@pytest.mark.slow
def test_a_program_that_never_closes_its_model_ends_cleanly(model):
    program = (
        f"import demur; gate = demur.Demur('local:{model}', variant='direct'); "
        "print(gate.ask('Hi', options=['a', 'b']).outcome)"
    )
    ended = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (ended.returncode, ended.stdout, ended.stderr) == (0, "answered\n", "")
