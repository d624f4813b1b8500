"""Tiny transformers models with random weights, and calls to them through the model interface."""

import asyncio

import pytest

from demur.models.base import Connection
from demur.models.providers import open_model

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
tokenizers = pytest.importorskip("tokenizers")

SIZES = {
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "initializer_range": 0.5,
}


def byte_tokenizer(reply_opening=""):
    """A token for each byte. Its chat template ends with `reply_opening`."""
    bytes_ = tokenizers.pre_tokenizers.ByteLevel
    names = ["<pad>", "<s>", "</s>", *sorted(bytes_.alphabet())]
    inner = tokenizers.Tokenizer(tokenizers.models.BPE({n: at for at, n in enumerate(names)}, []))
    inner.pre_tokenizer = bytes_(add_prefix_space=False)
    inner.decoder = tokenizers.decoders.ByteLevel()
    inner.post_processor = tokenizers.processors.TemplateProcessing(
        single="$A", pair="<s> $A </s> $B", special_tokens=[("<s>", 1), ("</s>", 2)]
    )
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=inner,
        pad_token="<pad>",
        bos_token="<s>",
        eos_token="</s>",
        chat_template="<s>{{ messages[0].content }}</s>{{ " + repr(reply_opening) + " }}",
    )


def tiny(folder, tokenizer, kind, auto="AutoModelForCausalLM", **settings):
    """Saved in `folder`, with the tokenizer."""
    torch.manual_seed(0)
    ids = {"pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
    config = transformers.AutoConfig.for_model(
        kind, vocab_size=len(tokenizer), **ids | SIZES | settings
    )
    network = getattr(transformers, auto).from_config(config).requires_grad_(False).eval()
    network.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return network


def replies(name, *waves, dtype="float32", task=None):
    """The requests of a wave go out together."""

    async def run():
        model = open_model(Connection(f"local:{name}", dtype=dtype, task=task), cache=None)
        try:
            return [
                reply
                for wave in waves
                for reply in await asyncio.gather(
                    *map(model.complete, wave), return_exceptions=True
                )
            ]
        finally:
            await model.aclose()

    return asyncio.run(run())
