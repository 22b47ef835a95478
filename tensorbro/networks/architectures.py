"""Reads the two families of pretrained model, Llama and GPT-2, into one set of names and shapes.

Every matrix is [outputs, inputs]. Query, key and value are one matrix, and so are gate and up.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from tensorbro.errors import UserError
from tensorbro.hub import Base

MATRICES = ("qkv", "out", "up", "down")  # of each layer


@dataclass(frozen=True)
class Shape:
    family: Literal["llama", "gpt2"]
    vocabulary: int
    positions: int
    layers: int
    width: int
    heads: int
    key_heads: int  # several heads may share their keys and values (Ainslie et al., 2023)
    head_size: int
    inner: int
    epsilon: float
    is_tied: bool = True
    frequencies: tuple[float, ...] = ()  # at which Llama turns queries and keys

    @classmethod
    def of(cls, base: Base) -> "Shape":
        config = base.json("config.json")
        family = config.get("model_type")
        try:
            if family not in ("llama", "gpt2"):
                raise NotImplementedError(f"the architecture {family!r}")
            for name, usual in _USUAL.items():
                if config.get(name, usual[0]) not in usual:
                    raise NotImplementedError(f"{name} {config[name]!r}")
            return _llama(config) if family == "llama" else _gpt2(config)
        except NotImplementedError as feature:
            raise UserError(
                f"{base.title} has {feature}, which TensorBro does not support. BASE takes "
                "unquantized models of the Llama family, such as SmolLM2, and GPT-2."
            ) from None
        except (KeyError, TypeError, ValueError, ZeroDivisionError) as error:
            raise UserError(f"{base.title}'s config.json is damaged, at {error}.") from None

    def size(self) -> int:
        """How many weights it has."""
        return sum(math.prod(weight.shape) for weight in layout(self).values())


_USUAL: dict[str, tuple[Any, ...]] = {
    "quantization_config": (None,),
    "hidden_act": ("silu",),
    "attention_bias": (False,),
    "mlp_bias": (False,),
    "activation_function": ("gelu_new", "gelu_pytorch_tanh"),
    "scale_attn_weights": (True,),
    "scale_attn_by_inverse_layer_idx": (False,),
}


def _llama(config: Mapping[str, Any]) -> Shape:
    width, heads = config["hidden_size"], config["num_attention_heads"]
    head_size = config.get("head_dim") or width // heads
    return Shape(
        "llama",
        config["vocab_size"],
        config["max_position_embeddings"],
        config["num_hidden_layers"],
        width,
        heads,
        config.get("num_key_value_heads") or heads,
        head_size,
        config["intermediate_size"],
        config.get("rms_norm_eps", 1e-6),
        config.get("tie_word_embeddings", False),
        tuple(frequencies(rope_of(config), head_size).tolist()),
    )


def rope_of(config: Mapping[str, Any]) -> dict[str, Any]:
    rope = config.get("rope_parameters") or config.get("rope_scaling") or {}
    return {"rope_theta": config.get("rope_theta", 10_000), **rope}


def frequencies(rope: Mapping[str, Any], head_size: int) -> np.ndarray:
    usual = float(rope["rope_theta"]) ** -(np.arange(0, head_size, 2) / head_size)
    kind = rope.get("rope_type", rope.get("type", "default"))
    if kind == "default":
        return usual
    if kind != "llama3":
        raise NotImplementedError(f"positions of the kind {kind!r}")
    # Llama 3 slows its slow turns, keeps its fast ones, and blends those between.
    turns = rope["original_max_position_embeddings"] * usual / (2 * np.pi)
    kept = np.interp(turns, [rope["low_freq_factor"], rope["high_freq_factor"]], [0, 1])
    return usual * (kept + (1 - kept) / rope["factor"])


def _gpt2(config: Mapping[str, Any]) -> Shape:
    width, heads = config["n_embd"], config["n_head"]
    return Shape(
        "gpt2",
        config["vocab_size"],
        config["n_positions"],
        config["n_layer"],
        width,
        heads,
        heads,
        width // heads,
        config.get("n_inner") or 4 * width,
        config.get("layer_norm_epsilon", 1e-5),
        config.get("tie_word_embeddings", True),
    )


class Weight(NamedTuple):
    """How one of our weights is stored in the transformers library's files."""

    parts: dict[str, int]  # their names, each with its number of rows
    columns: tuple[int, ...] = ()
    is_transposed: bool = False

    @property
    def shape(self) -> tuple[int, ...]:
        return (sum(self.parts.values()), *self.columns)

    def stored(self, values: np.ndarray) -> dict[str, np.ndarray]:
        pieces = np.split(values, np.cumsum([*self.parts.values()])[:-1])
        pieces = [np.ascontiguousarray(p.T if self.is_transposed else p) for p in pieces]
        return dict(zip(self.parts, pieces, strict=True))


def layout(shape: Shape) -> dict[str, Weight]:
    found = _llama_layout(shape) if shape.family == "llama" else _gpt2_layout(shape)
    if not shape.is_tied:
        found["head"] = Weight({"lm_head.weight": shape.vocabulary}, (shape.width,))
    return found


def _llama_layout(shape: Shape) -> dict[str, Weight]:
    width, inner = shape.width, shape.inner
    queries, keys = shape.heads * shape.head_size, shape.key_heads * shape.head_size
    found = {
        "embedding": Weight({"model.embed_tokens.weight": shape.vocabulary}, (width,)),
        "norm": Weight({"model.norm.weight": width}),
    }
    attention = {"self_attn.q_proj": queries, "self_attn.k_proj": keys, "self_attn.v_proj": keys}
    each_layer = {
        "norm_1": Weight({"input_layernorm": width}),
        "qkv": Weight(attention, (width,)),
        "out": Weight({"self_attn.o_proj": width}, (queries,)),
        "norm_2": Weight({"post_attention_layernorm": width}),
        "up": Weight({"mlp.gate_proj": inner, "mlp.up_proj": inner}, (width,)),
        "down": Weight({"mlp.down_proj": width}, (inner,)),
    }
    for depth in range(shape.layers):
        for name, weight in each_layer.items():
            parts = {f"model.layers.{depth}.{part}.weight": n for part, n in weight.parts.items()}
            found[f"layer_{depth}/{name}"] = weight._replace(parts=parts)
    return found


def _gpt2_layout(shape: Shape) -> dict[str, Weight]:
    width, inner = shape.width, shape.inner
    found = {
        "embedding": Weight({"transformer.wte.weight": shape.vocabulary}, (width,)),
        "positions": Weight({"transformer.wpe.weight": shape.positions}, (width,)),
    }
    each_layer: dict[str, tuple[str, int, tuple[int, ...]]] = {
        "norm_1": ("ln_1", width, ()),
        "qkv": ("attn.c_attn", 3 * width, (width,)),
        "out": ("attn.c_proj", width, (width,)),
        "norm_2": ("ln_2", width, ()),
        "up": ("mlp.c_fc", inner, (width,)),
        "down": ("mlp.c_proj", width, (inner,)),
    }
    biased = {
        f"layer_{depth}/{name}": (f"h.{depth}.{part}", rows, columns)
        for depth in range(shape.layers)
        for name, (part, rows, columns) in each_layer.items()
    }
    for name, (part, rows, columns) in (biased | {"norm": ("ln_f", width, ())}).items():
        found[name] = Weight({f"transformer.{part}.weight": rows}, columns, is_transposed=True)
        found[f"{name}_bias"] = Weight({f"transformer.{part}.bias": rows})
    return found


def weights(
    base: Base, adapters: Mapping[str, np.ndarray] = {}
) -> Iterator[tuple[str, np.ndarray]]:
    """One at a time, in float32, each with its adapter added in if it has one."""
    import ml_dtypes  # noqa: F401 - gives NumPy bfloat16
    from safetensors import safe_open

    files = [safe_open(path, "numpy") for path in base.weight_files]
    # The first GPT-2 files leave the prefix out.
    places = {key.removeprefix("transformer."): (f, key) for f in files for key in f.keys()}  # noqa: SIM118
    for name, weight in layout(Shape.of(base)).items():
        pieces = []
        for part, rows in weight.parts.items():
            file, key = places.get(part.removeprefix("transformer."), (None, ""))
            piece = file.get_tensor(key) if file else np.zeros(0)
            pieces.append(piece.T if weight.is_transposed else piece)
            if pieces[-1].shape != (rows, *weight.columns):
                raise UserError(
                    f"{base.title}'s {part} is missing, or does not fit its config.json."
                )
        values = np.concatenate(pieces, dtype=np.float32)
        if f"{name}/a" in adapters:
            values += adapters[f"{name}/b"] @ adapters[f"{name}/a"]
        yield name, values
