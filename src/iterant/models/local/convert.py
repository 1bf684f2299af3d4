"""Turning a SmolLM2 or SmolLM3 checkpoint in safetensors into a GGUF file, with NumPy alone."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Kind
from gguf.utility import LocalTensor, SafetensorsLocal
from numpy.typing import NDArray

from iterant.models.base import ModelError

_QUANTS = {"Q4_0": Kind.Q4_0, "Q8_0": Kind.Q8_0, "F16": Kind.F16}
# Four bits cost a tiny model much of what it knows, and it is fast enough without them.
_FOUR_BITS_FROM = 1_000_000_000
_ROWS_AT_ONCE = 256
# By `model_type`, which is also llama.cpp's name for the architecture: the steps that split a
# text before it is tokenized, and llama.cpp's name for those.
_SPLITTERS = {
    "llama": (["Digits", "ByteLevel"], "smollm"),
    "smollm3": (["Split", "ByteLevel"], "smaug-bpe"),
}
_NO_ROPE_EVERY = 4  # layers; llama.cpp takes that of every SmolLM3


def check_quant(quant: str, name: str) -> str | None:
    if quant and quant.upper() not in _QUANTS:
        raise ModelError(
            "unknown_model", f"Cannot convert {name} to {quant}: choose from {', '.join(_QUANTS)}."
        )
    return quant.upper() or None


def check_supported(folder: Path, name: str) -> None:
    """Refuse, from the small files alone, a checkpoint that would convert to nonsense."""
    try:
        config = _read(folder / "config.json")
        if config.get("model_type") not in _SPLITTERS:
            raise _unsupported(name, f"its architecture is {config.get('model_type')}")
        if config.get("rope_scaling") or _rope(config).get("rope_type", "default") != "default":
            raise _unsupported(name, "it uses scaled position embeddings")
        if config.get("no_rope_layer_interval", _NO_ROPE_EVERY) != _NO_ROPE_EVERY:
            raise _unsupported(name, "other layers than usual lack position embeddings")
        splitter = _read(folder / "tokenizer.json").get("pre_tokenizer") or {}
    except (OSError, ValueError, AttributeError) as error:
        raise _unsupported(name, "its config.json or tokenizer.json cannot be read") from error
    steps = [step["type"] for step in splitter.get("pretokenizers", [])]
    if steps != _SPLITTERS[config["model_type"]][0]:
        raise _unsupported(name, "it has another kind of tokenizer")


def convert(
    folder: Path, target: Path, name: str, quant: str | None, progress: Callable[[int, int], None]
) -> None:
    """Write `target`. An exception from `progress` stops the work."""
    check_supported(folder, name)
    config = _read(folder / "config.json")
    writer = gguf.GGUFWriter(target, config["model_type"])
    try:
        writer.add_name(name)
        _describe_network(writer, config)
        _describe_tokenizer(writer, folder, config)
        _write_tensors(writer, folder, config, quant, progress)
    except (KeyError, ValueError, gguf.QuantError) as error:
        raise _unsupported(name, f"its files are damaged or unusual ({error})") from error
    finally:
        writer.close()


def _unsupported(name: str, reason: str) -> ModelError:
    return ModelError(
        "unknown_model",
        f"Cannot convert {name}, because {reason}: only SmolLM2 and SmolLM3 are converted from "
        "safetensors, so name a GGUF file or a GGUF repository of this model.",
    )


def _read(path: Path) -> Any:
    return json.loads(path.read_bytes())


def _rope(config: dict[str, Any]) -> dict[str, Any]:
    return config.get("rope_parameters") or config  # transformers 5 moved these settings


def _heads(config: dict[str, Any]) -> tuple[int, int]:
    heads = config["num_attention_heads"]
    return heads, config.get("num_key_value_heads") or heads


def _describe_network(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    heads, kv_heads = _heads(config)
    head_size = config.get("head_dim") or config["hidden_size"] // heads
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(kv_heads)
    writer.add_key_length(head_size)
    writer.add_value_length(head_size)
    writer.add_rope_dimension_count(head_size)
    writer.add_rope_freq_base(_rope(config).get("rope_theta", 10_000))
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_vocab_size(config["vocab_size"])


def _describe_tokenizer(writer: gguf.GGUFWriter, folder: Path, config: dict[str, Any]) -> None:
    tokenizer = _read(folder / "tokenizer.json")
    tokens = [f"[PAD{index}]" for index in range(config["vocab_size"])]
    kinds = [gguf.TokenType.UNUSED] * len(tokens)
    for text, index in tokenizer["model"]["vocab"].items():
        tokens[index], kinds[index] = text, gguf.TokenType.NORMAL
    for added in tokenizer["added_tokens"]:
        kind = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
        tokens[added["id"]], kinds[added["id"]] = added["content"], kind
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(_SPLITTERS[config["model_type"]][1])
    writer.add_token_list(tokens)
    writer.add_token_types(kinds)
    special = gguf.SpecialVocab(folder, load_merges=True)
    special.add_special_token.setdefault("bos", False)
    special.add_to_gguf(writer, quiet=True)


def _write_tensors(
    writer: gguf.GGUFWriter,
    folder: Path,
    config: dict[str, Any],
    quant: str | None,
    progress: Callable[[int, int], None],
) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    tensors: dict[str, LocalTensor] = {}
    for file in sorted(folder.glob("model*.safetensors")):
        for theirs, tensor in SafetensorsLocal(file).tensors.items():
            if (ours := names.get_name(theirs, try_suffixes=(".weight", ".bias"))) is None:
                raise ValueError(f"unknown tensor {theirs}")
            tensors[ours] = tensor
    parameters = sum(int(np.prod(tensor.shape)) for tensor in tensors.values())
    quant = quant or ("Q4_0" if parameters >= _FOUR_BITS_FROM else "Q8_0")
    writer.add_file_type(gguf.LlamaFileType[f"MOSTLY_{quant}"])

    kinds = {name: _kind(name, tensor, _QUANTS[quant]) for name, tensor in tensors.items()}
    for name, tensor in tensors.items():
        size = int(np.prod(gguf.quant_shape_to_byte_shape(tensor.shape, kinds[name])))
        writer.add_tensor_info(name, tensor.shape, np.dtype(np.float32), size, kinds[name])
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()

    heads = dict(zip(("attn_q", "attn_k"), _heads(config), strict=True))
    done, total = 0, sum(tensor.data_range.size for tensor in tensors.values())
    for name, tensor in tensors.items():
        values = _floats(tensor)
        if count := heads.get(name.split(".")[-2]):
            # llama.cpp rotates neighbouring rows; the checkpoint pairs the two halves of a head.
            values = values.reshape(count, 2, len(values) // count // 2, -1).swapaxes(1, 2)
            values = values.reshape(tensor.shape)
        pieces = np.split(values, range(_ROWS_AT_ONCE, len(values), _ROWS_AT_ONCE))
        writer.write_tensor_data(np.concatenate([gguf.quantize(p, kinds[name]) for p in pieces]))
        done += tensor.data_range.size
        progress(done, total)


def _kind(name: str, tensor: LocalTensor, wanted: Kind) -> Kind:
    if len(tensor.shape) == 1:
        return Kind.F32
    if wanted == Kind.Q4_0 and name in ("token_embd.weight", "output.weight"):
        return Kind.Q8_0  # an error here goes straight into the choice of the next token
    return wanted


def _floats(tensor: LocalTensor) -> NDArray[Any]:
    raw = np.asarray(tensor.mmap_bytes())
    if tensor.dtype == "BF16":
        values = (raw.view(np.uint16).astype(np.uint32) << 16).view(np.float32)
    else:
        values = raw.view({"F16": "<f2", "F32": "<f4"}[tensor.dtype]).astype(np.float32)
    return values.reshape(tensor.shape)
