"""The transformer models of export_models.py. Each writer fills a folder and returns the model's inputs."""

import shutil
from collections.abc import Callable
from pathlib import Path

import torch
import transformers
from huggingface_hub import hf_hub_download
from torch import nn

Inputs = dict[str, torch.Tensor]

MINILM = "Xenova/all-MiniLM-L6-v2"
VIT = "google/vit-base-patch16-224"
GPT2 = "distilbert/distilgpt2"
OPSET = 17
TEXT = (
    "A convolution slides a small filter over a picture, and a transformer lets every word look at every "
    "other. Both spend nearly all of their time multiplying matrices, so a processor that keeps its "
    "registers busy runs either of them well. What remains is to move as little memory as possible between "
    "one product and the next, and to do the small steps while their numbers are still in the cache."
)


class CachedDecoder(nn.Module):  # type: ignore[misc]
    """A language model whose key-value cache is a flat list of tensors, in and out."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(
        self, tokens: torch.Tensor, mask: torch.Tensor, positions: torch.Tensor, *past: torch.Tensor
    ) -> tuple[torch.Tensor, ...]:
        cache = transformers.DynamicCache()
        for layer, (keys, values) in enumerate(zip(past[::2], past[1::2], strict=True)):
            cache.update(keys, values, layer)
            # Or the graph would join each to an empty tensor.
            cache.layers[layer].keys, cache.layers[layer].values = keys, values
        result = self.network(tokens, attention_mask=mask, position_ids=positions, past_key_values=cache)
        return result.logits, *(part for layer in cache.layers for part in (layer.keys, layer.values))


def cache_names(prefix: str, layers: int) -> list[str]:
    return [f"{prefix}.{layer}.{part}" for layer in range(layers) for part in ("key", "value")]


def decoder_inputs(tokens: torch.Tensor, past: list[torch.Tensor]) -> Inputs:
    seen, count = past[0].shape[2], tokens.shape[1]
    return {
        "input_ids": tokens,
        "attention_mask": torch.ones(1, seen + count, dtype=torch.int64),
        "position_ids": torch.arange(seen, seen + count).unsqueeze(0),
        **dict(zip(cache_names("past_key_values", len(past) // 2), past, strict=True)),
    }


def export_decoder(decoder: CachedDecoder, example: Inputs, path: Path) -> None:
    past = [name for name in example if name.startswith("past")]
    present = cache_names("present", len(past) // 2)
    free = {name: {1: "tokens"} for name in ("input_ids", "position_ids", "logits")}
    free |= {"attention_mask": {1: "total"}}
    free |= {name: {2: "past"} for name in past} | {name: {2: "total"} for name in present}
    torch.onnx.export(
        decoder,
        tuple(example.values()),
        str(path),
        input_names=list(example),
        output_names=["logits", *present],
        dynamic_axes=free,
        opset_version=OPSET,
        dynamo=False,
    )


def write_gpt2(folder: Path, seen: int, count: int) -> Inputs:
    """The step that reads `count` tokens, when `seen` are in the cache."""
    network = transformers.AutoModelForCausalLM.from_pretrained(GPT2)
    decoder = CachedDecoder(network).eval().requires_grad_(False)
    config = network.config
    tokens = transformers.AutoTokenizer.from_pretrained(GPT2)(TEXT, return_tensors="pt").input_ids
    empty = [torch.zeros(1, config.n_head, 0, config.n_embd // config.n_head)] * (2 * config.n_layer)

    def step(begin: int, end: int) -> Inputs:
        past = decoder(*decoder_inputs(tokens[:, :begin], empty).values())[1:] if begin else empty
        return decoder_inputs(tokens[:, begin:end], list(past))

    # Traced with several tokens of each kind, as a size of 0 or 1 takes short cuts.
    export_decoder(decoder, step(3, 5), folder / "model.onnx")
    for name in ("config.json", "tokenizer.json"):
        shutil.copyfile(hf_hub_download(GPT2, name), folder / name)
    return step(seen, seen + count)


def write_minilm(folder: Path) -> Inputs:
    shutil.copyfile(hf_hub_download(MINILM, "onnx/model.onnx"), folder / "model.onnx")
    tokenizer = transformers.AutoTokenizer.from_pretrained(MINILM)
    return dict(tokenizer(TEXT, padding="max_length", max_length=128, return_tensors="pt"))


def write_vit(folder: Path) -> Inputs:
    network = transformers.AutoModelForImageClassification.from_pretrained(VIT).eval()
    pixels = torch.rand(1, 3, network.config.image_size, network.config.image_size) * 2 - 1
    torch.onnx.export(
        network,
        (pixels,),
        str(folder / "model.onnx"),
        input_names=["pixel_values"],
        output_names=["logits"],
        opset_version=OPSET,
        dynamo=False,
    )
    return {"pixel_values": pixels}


WRITERS: dict[str, Callable[[Path], Inputs]] = {
    "all-MiniLM-L6-v2": write_minilm,
    "vit-base-patch16-224": write_vit,
    "distilgpt2-prompt": lambda folder: write_gpt2(folder, seen=0, count=64),
    "distilgpt2": lambda folder: write_gpt2(folder, seen=64, count=1),
}
