"""Writes a base with its adapters added in, as other programs read it."""

import json
import shutil
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tensorbro.errors import UserError, extra
from tensorbro.hub import WEIGHTS
from tensorbro.networks import architectures
from tensorbro.networks.architectures import Shape
from tensorbro.text.pretrained import PretrainedTokenizer
from tensorbro.text.templates import template_of, tokenizer_config


@dataclass
class Merged:
    tokenizer: PretrainedTokenizer
    adapters: Mapping[str, np.ndarray]
    system: str  # the message for a conversation that brings none

    def __post_init__(self) -> None:
        self.base, self.shape = self.tokenizer.base, Shape.of(self.tokenizer.base)

    @property
    def template(self) -> str:
        system = json.dumps([{"role": "system", "content": self.system}], ensure_ascii=False)
        return (
            "{% if messages[0]['role'] != 'system' %}"
            f"{{% set messages = {system} + messages %}}"
            f"{{% endif %}}{template_of(self.base)}"
        )

    def _tensors(self) -> Iterator[tuple[str, np.ndarray]]:
        """By the names of the transformers library."""
        layout = architectures.layout(self.shape)
        for name, values in architectures.weights(self.base, self.adapters):
            yield from layout[name].stored(values).items()

    def write_huggingface(self, folder: Path) -> None:
        from ml_dtypes import bfloat16
        from safetensors.numpy import save_file

        base, settings = self.base, self.tokenizer.settings
        config = base.json("config.json")
        words = tokenizer_config(base)
        documents = {
            "config.json": {k: v for k, v in config.items() if k != "_name_or_path"}
            | dict.fromkeys(["dtype", "torch_dtype"], "bfloat16"),
            "tokenizer_config.json": {k: v for k, v in words.items() if not k.endswith("path")}
            | {"chat_template": self.template},
            "generation_config.json": {
                "eos_token_id": self.tokenizer.special.end,
                "pad_token_id": self.tokenizer.special.end,
                "max_new_tokens": self.tokenizer.longest_reply,
                "do_sample": True,
                "temperature": float(settings.TEMPERATURE),
                "top_k": settings.TOP_K,
                "top_p": min(1.0, settings.TOP_P),
            },
        }
        folder.mkdir()
        for name, document in documents.items():
            (folder / name).write_text(json.dumps(document, indent=1), encoding="utf-8")
        shutil.copyfile(base.required("tokenizer.json"), folder / "tokenizer.json")
        tensors = {name: values.astype(bfloat16) for name, values in self._tensors()}
        save_file(tensors, folder / WEIGHTS, {"format": "pt"})

    def write_gguf(self, path: Path) -> None:
        with extra("pretrained"):
            import gguf

        shape, is_llama = self.shape, self.shape.family == "llama"
        writer = gguf.GGUFWriter(path, shape.family)
        writer.add_name("TensorBro")
        writer.add_file_type(gguf.LlamaFileType.MOSTLY_F16)
        self._add_tokenizer(writer)
        self._add_shape(writer)
        family = gguf.MODEL_ARCH.LLAMA if is_llama else gguf.MODEL_ARCH.GPT2
        names = gguf.get_tensor_name_map(family, shape.layers)
        for stored, values in self._tensors():
            name = names.get_name(stored, try_suffixes=(".weight", ".bias"))
            if name.endswith(("attn_q.weight", "attn_k.weight")):
                # llama.cpp turns neighbouring features together, where we pair two halves.
                halves = values.reshape(-1, 2, shape.head_size // 2, shape.width)
                values = halves.swapaxes(1, 2).reshape(values.shape)
            elif not is_llama and name.startswith("blk."):
                values = values.T
            is_matrix = values.ndim == 2 and not name.startswith("position")
            writer.add_tensor(name, values.astype(np.float16 if is_matrix else np.float32, "C"))
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()

    def _add_shape(self, writer: Any) -> None:
        shape = self.shape
        writer.add_block_count(shape.layers)
        writer.add_context_length(shape.positions)
        writer.add_embedding_length(shape.width)
        writer.add_feed_forward_length(shape.inner)
        writer.add_head_count(shape.heads)
        if shape.family == "gpt2":
            writer.add_layer_norm_eps(shape.epsilon)
            return
        writer.add_head_count_kv(shape.key_heads)
        writer.add_key_length(shape.head_size)
        writer.add_value_length(shape.head_size)
        writer.add_rope_dimension_count(shape.head_size)
        writer.add_layer_norm_rms_eps(shape.epsilon)
        theta = float(architectures.rope_of(self.base.json("config.json"))["rope_theta"])
        writer.add_rope_freq_base(theta)
        slowing = (
            architectures.frequencies({"rope_theta": theta}, shape.head_size) / shape.frequencies
        )
        if not np.allclose(slowing, 1):
            writer.add_tensor("rope_freqs.weight", slowing.astype(np.float32))

    def _add_tokenizer(self, writer: Any) -> None:
        from gguf import TokenType

        stored, end = self.base.json("tokenizer.json"), self.tokenizer.special.end
        splitter = stored.get("pre_tokenizer") or {}
        steps = tuple(step.get("type") for step in splitter.get("pretokenizers", [splitter]))
        if stored["model"].get("type", "BPE") != "BPE" or steps not in _SPLITTERS:
            raise UserError(
                f"TensorBro cannot write {self.base.title}'s kind of tokenizer as GGUF. Export "
                "--as huggingface, and give that to llama.cpp's convert_hf_to_gguf.py."
            )
        tokens = self.tokenizer.listing()
        kinds = [TokenType.NORMAL] * len(tokens)
        for added in stored["added_tokens"]:
            kinds[added["id"]] = TokenType.CONTROL if added["special"] else TokenType.USER_DEFINED
        unused = range(len(tokens), self.shape.vocabulary)
        merges = stored["model"]["merges"]
        writer.add_tokenizer_model("gpt2")
        writer.add_tokenizer_pre(_SPLITTERS[steps])
        writer.add_token_list(tokens + [f"[PAD{token}]" for token in unused])
        writer.add_token_types(kinds + [TokenType.UNUSED] * len(unused))
        writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in merges])
        writer.add_bos_token_id(self.base.json("config.json").get("bos_token_id") or 0)
        writer.add_add_bos_token(False)
        writer.add_eos_token_id(end)
        # Ollama takes a template only if it recognises it, so this one is left as it is.
        writer.add_chat_template(template_of(self.base))


# llama.cpp's name for each way to split text before its bytes are merged.
_SPLITTERS: dict[tuple[str, ...], str] = {
    ("ByteLevel",): "gpt-2",
    ("Digits", "ByteLevel"): "smollm",
    ("Split", "ByteLevel"): "llama-bpe",
}
