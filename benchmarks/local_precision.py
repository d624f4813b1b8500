"""How far int8 moves the default model's predictions from float32's: python local_precision.py"""

from transformers import AutoModelForCausalLM, AutoTokenizer

from demur.models.local import linears
from demur.models.providers import DEFAULT_MODEL

NAME = DEFAULT_MODEL.removeprefix("local:")
CHAT = [
    {
        "role": "user",
        "content": "Who wrote Moby Dick, and what else happened in 1851? "
        "Name the capital of Australia too.",
    },
    {
        "role": "assistant",
        "content": "Moby Dick was written by Herman Melville. In 1851 the Great Exhibition opened "
        "in the Crystal Palace in London, and gold was found in New South Wales. The capital of "
        "Australia is Canberra. The chemical symbol for tungsten is W. The Battle of Hastings was "
        "won by William of Normandy.",
    },
]
SYSTEM_TOKENS = 24


def predictions(tokens, layer):
    network = AutoModelForCausalLM.from_pretrained(NAME, dtype="auto").requires_grad_(False)
    linears.replace_linears(network, layer)
    return network.float()(tokens).logits[0, SYSTEM_TOKENS:].log_softmax(-1)


if __name__ == "__main__":
    ids = AutoTokenizer.from_pretrained(NAME).apply_chat_template(CHAT, return_tensors="pt")[
        "input_ids"
    ]
    exact, rounded = (
        predictions(ids, layer) for layer in (linears.PackedLinear, linears.int8_linear())
    )
    divergence = (exact.exp() * (exact - rounded)).sum(-1).mean()
    same = (exact.argmax(-1) == rounded.argmax(-1)).float().mean()
    print(f"{len(exact)} tokens: KL divergence {divergence:.4f} nats, same first choice {same:.1%}")
