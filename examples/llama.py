"""A language model of the Llama family with a key-value cache, loaded from a folder in Hugging Face's format."""

import math
from dataclasses import dataclass, fields
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from hub import read_json, required

import jittensor as torch
from jittensor import nn
from jittensor.nn import functional as F
from jittensor.quantization import quantize_linear_layers
from jittensor.serialization import load_safetensors

PRECISIONS = ("float32", "bfloat16", "int8", "int4")
INT4_GROUP = 32
# Attention reads the cache up to a power of two, so that a step's shapes seldom change.
SHORTEST_WINDOW = 256
# Settings that would change the arithmetic, with the one value of each that is implemented.
FIXED = {
    "model_type": "llama",
    "hidden_act": "silu",
    "attention_bias": False,
    "mlp_bias": False,
    "rope_type": "default",
    "rope_interleaved": False,
    "partial_rotary_factor": 1,
    "quantization_config": None,
}

# Layers start without memory, since a checkpoint supplies every weight.
Linear, RMSNorm = partial(nn.Linear, bias=False, device="meta"), partial(nn.RMSNorm, device="meta")


@dataclass
class Config:
    """The names and defaults are those of config.json."""

    vocab_size: int
    hidden_size: int
    intermediate_size: int
    num_hidden_layers: int
    num_attention_heads: int
    num_key_value_heads: int
    head_dim: int
    max_position_embeddings: int
    rms_norm_eps: float
    rope_theta: float
    tie_word_embeddings: bool


def read_config(folder: Path) -> Config:
    given = read_json(folder, "config.json")
    rope = given.get("rope_scaling") or given.get("rope_parameters") or {}
    if not isinstance(rope, dict):
        raise ValueError(f"config.json: the rotary settings {rope!r} are not an object")
    settings: dict[str, Any] = {"model_type": None, "rope_type": rope.get("type", "default")}
    settings |= {"max_position_embeddings": 2048, "rms_norm_eps": 1e-6, "rope_theta": 10000}
    settings |= {name: value for name, value in (given | rope).items() if value is not None}
    for name, value in FIXED.items():
        if settings.get(name, value) != value:
            raise ValueError(f"config.json: {name} is {settings[name]!r}, but only {value!r} is supported")

    def positive(name: str, kind: type) -> Any:
        value = settings.get(name)
        if type(value) not in (int, kind) or not 0 < value < math.inf:
            raise ValueError(f"config.json: {name} must be a positive {kind.__name__}, got {value!r}")
        return value

    heads = positive("num_attention_heads", int)
    settings = {"num_key_value_heads": heads, "head_dim": positive("hidden_size", int) // heads} | settings
    numbers = {field.name: positive(field.name, field.type) for field in fields(Config) if field.type is not bool}
    config = Config(**numbers, tie_word_embeddings=bool(settings.get("tie_word_embeddings")))
    if heads % config.num_key_value_heads or config.head_dim % 2:
        raise ValueError("config.json: num_key_value_heads must divide num_attention_heads, and head_dim must be even")
    return config


def whole_window(length: int) -> int:
    return max(SHORTEST_WINDOW, 1 << (length - 1).bit_length())


class Cache(NamedTuple):
    """The keys and values of each layer, and the rotation of each position."""

    slots: torch.Tensor
    layers: list[tuple[torch.Tensor, ...]]
    cos: torch.Tensor
    sin: torch.Tensor

    @staticmethod
    def of(config: Config, length: int, dtype: torch.dtype, device: torch.device) -> "Cache":
        """Room for `length` tokens."""
        slots = torch.arange(whole_window(length), device=device)
        shape = (2, 1, config.num_key_value_heads, len(slots), config.head_dim)
        # Zeros, since a mask does not hide a NaN.
        layers = [torch.zeros(shape, dtype=dtype, device=device).unbind() for _ in range(config.num_hidden_layers)]
        speeds = 1 / config.rope_theta ** (torch.arange(0.0, config.head_dim, 2, device=device) / config.head_dim)
        angles = slots[:, None, None] * speeds
        return Cache(slots, layers, angles.cos().to(dtype), torch.cat([-angles.sin(), angles.sin()], 1).to(dtype))


class Block(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        width, self.head_dim = config.hidden_size, config.head_dim
        self.query_heads, self.key_heads = config.num_attention_heads, config.num_key_value_heads
        self.attention_norm = RMSNorm(width, config.rms_norm_eps)
        self.query_key_value = Linear(width, (self.query_heads + 2 * self.key_heads) * self.head_dim)
        self.attention_out = Linear(self.query_heads * self.head_dim, width)
        self.mlp_norm = RMSNorm(width, config.rms_norm_eps)
        self.gate_up = Linear(width, 2 * config.intermediate_size)
        self.down = Linear(config.intermediate_size, width)

    def forward(
        self,
        x: torch.Tensor,
        positions: torch.Tensor,
        cos: torch.Tensor,
        sin: torch.Tensor,
        mask: torch.Tensor,
        keys: torch.Tensor,
        values: torch.Tensor,
    ) -> torch.Tensor:
        length, window = mask.shape
        heads = self.query_key_value(self.attention_norm(x)).view(1, length, -1, self.head_dim).transpose(1, 2)
        query_key, value = heads.split_with_sizes([self.query_heads + self.key_heads, self.key_heads], 1)
        halves = query_key.view(1, -1, length, 2, self.head_dim // 2)
        rotated = torch.addcmul(halves * cos, halves.flip(3), sin).flatten(3)
        query, key = rotated.split_with_sizes([self.query_heads, self.key_heads], 1)
        keys = keys.index_copy_(2, positions, key)[:, :, :window]
        values = values.index_copy_(2, positions, value)[:, :, :window]
        mixed = F.scaled_dot_product_attention(query, keys, values, mask, enable_gqa=True)
        x = x + self.attention_out(mixed.transpose(1, 2).reshape(length, -1))
        gate, up = self.gate_up(self.mlp_norm(x)).chunk(2, 1)
        return x + self.down(F.silu(gate) * up)


class Llama(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config = config
        self.embedding = nn.Embedding(config.vocab_size, config.hidden_size, device="meta")
        self.blocks = nn.ModuleList(Block(config) for _ in range(config.num_hidden_layers))
        self.norm = RMSNorm(config.hidden_size, config.rms_norm_eps)
        self.head = Linear(config.hidden_size, config.vocab_size)

    def new_cache(self, length: int) -> Cache:
        return Cache.of(self.config, length, self.norm.weight.dtype, self.norm.weight.device)

    def forward(self, tokens: torch.Tensor, positions: torch.Tensor, cache: Cache, window: int) -> torch.Tensor:
        """Write tokens into the cache, and return what `head` takes for each. All positions are less than `window`."""
        x = self.embedding(tokens).to(self.norm.weight.dtype)
        mask = x.new_zeros(len(tokens), window).masked_fill(cache.slots[:window] > positions[:, None], -math.inf)
        cos, sin = cache.cos[positions], cache.sin[positions]
        for block, (keys, values) in zip(self.blocks, cache.layers, strict=True):
            x = block(x, positions, cos, sin, mask, keys, values)
        return self.norm(x)


def read_weights(folder: Path) -> dict[str, torch.Tensor]:
    names = ["model.safetensors"]
    if not (folder / names[0]).exists() and (folder / "model.safetensors.index.json").exists():
        names = sorted(set(read_json(folder, "model.safetensors.index.json").get("weight_map", {}).values()))
    weights = {}
    for name in names:
        try:
            weights |= load_safetensors(required(folder, name))
        except RuntimeError as error:
            raise ValueError(f"{folder / name}: {error}") from error
    return weights


def fused_state(weights: dict[str, torch.Tensor], config: Config) -> dict[str, torch.Tensor]:
    """A checkpoint's weights under our names. Projections that share an input are stacked, to make one product."""

    def take(name: str, *shape: int) -> torch.Tensor:
        weight = weights.pop(f"{name}.weight", None)
        if weight is None or weight.shape != shape or not weight.is_floating_point():
            found = "nothing" if weight is None else f"{weight.dtype} {list(weight.shape)}"
            raise ValueError(f"config.json calls for {name}.weight as floats {list(shape)}; the weights have {found}")
        return weight

    width, inner = config.hidden_size, config.intermediate_size
    queries, keys = config.num_attention_heads * config.head_dim, config.num_key_value_heads * config.head_dim
    state = {"embedding": take("model.embed_tokens", config.vocab_size, width), "norm": take("model.norm", width)}
    is_tied = config.tie_word_embeddings and "lm_head.weight" not in weights
    state["head"] = state["embedding"] if is_tied else take("lm_head", config.vocab_size, width)
    for index in range(config.num_hidden_layers):
        layer, rows = f"model.layers.{index}", {"q": queries, "k": keys, "v": keys}
        block = {
            "attention_norm": take(f"{layer}.input_layernorm", width),
            "query_key_value": torch.cat([take(f"{layer}.self_attn.{x}_proj", rows[x], width) for x in rows]),
            "attention_out": take(f"{layer}.self_attn.o_proj", width, queries),
            "mlp_norm": take(f"{layer}.post_attention_layernorm", width),
            "gate_up": torch.cat([take(f"{layer}.mlp.{x}_proj", inner, width) for x in ("gate", "up")]),
            "down": take(f"{layer}.mlp.down_proj", width, inner),
        }
        state |= {f"blocks.{index}.{name}": weight for name, weight in block.items()}
    if unused := [name for name in weights if not name.endswith("rotary_emb.inv_freq")]:
        raise ValueError(f"config.json has no place for {len(unused)} of the weights, such as {unused[0]}")
    return {f"{name}.weight": weight for name, weight in state.items()}


def load_model(folder: Path, precision: str = "float32", device: str = "cpu") -> Llama:
    config = read_config(folder)
    state = fused_state(read_weights(folder), config)
    model = Llama(config)
    model.load_state_dict(state, assign=True)
    del state
    stored = model.embedding.weight.detach()
    is_tied = model.head.weight.data_ptr() == stored.data_ptr()
    if is_tied:
        model.head.weight = model.embedding.weight
    model.requires_grad_(False).to(torch.bfloat16 if precision == "bfloat16" else torch.float32)
    if precision == "int4":
        # Errors in the output layer go straight into the logits, so it is left for the 8 bits below.
        quantize_linear_layers(model.blocks, 4, group_size=INT4_GROUP)
    if precision in ("int8", "int4"):
        quantize_linear_layers(model, 8)
        # A token reads one row of the embedding, so that stays as the checkpoint has it, and exact.
        model.embedding.weight = nn.Parameter(stored, requires_grad=False)
    return model.to(device).eval()
