"""Stream a language model's answer to a prompt. The model is of the Llama family, from the model hub or a folder."""

import argparse
import math
import os
import sys
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import NoReturn

from hub import find_folder, read_json, required
from jinja2 import TemplateError
from jinja2.sandbox import ImmutableSandboxedEnvironment
from llama import PRECISIONS, Cache, Config, Llama, load_model, read_config, whole_window
from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream

import jittensor as torch

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
FILES = ["*config.json", "tokenizer.json", "chat_template.jinja", "model*.safetensors", "model.safetensors.index.json"]
PROMPT_PIECE = 256  # tokens read at once, which bounds the mask and the activations


def read_tokenizer(folder: Path) -> Tokenizer:
    path = required(folder, "tokenizer.json")
    try:
        tokenizer = Tokenizer.from_file(str(path))
    except Exception as error:  # the library raises nothing narrower
        raise ValueError(f"{path} is not a tokenizer: {error}") from error
    tokenizer.no_truncation()
    tokenizer.no_padding()
    return tokenizer


def read_end_tokens(folder: Path) -> set[int]:
    name = "generation_config.json" if (folder / "generation_config.json").exists() else "config.json"
    tokens = read_json(folder, name).get("eos_token_id")
    return set(tokens) if isinstance(tokens, list) else set() if tokens is None else {tokens}


def as_chat(folder: Path, prompt: str, system: str | None = None) -> str:
    """The text that asks for the assistant's turn. The template is a stranger's code, so it runs in a sandbox."""

    def raise_exception(message: str) -> NoReturn:
        raise TemplateError(message)

    settings, own_file = read_json(folder, "tokenizer_config.json"), folder / "chat_template.jinja"
    template = own_file.read_text("utf-8") if own_file.exists() else settings.get("chat_template")
    if not isinstance(template, str):
        raise ValueError(f"{folder} has no single chat template; pass --raw to have the prompt continued as it is")
    names = {"raise_exception": raise_exception, "strftime_now": time.strftime, "tools": None, "documents": None}
    for name, token in settings.items():
        if name.endswith("_token") and token is not None:
            names[name] = token["content"] if isinstance(token, dict) else token
    messages = [{"role": "system", "content": system}] * (system is not None) + [{"role": "user", "content": prompt}]
    sandbox = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    try:
        return sandbox.from_string(template).render(names, messages=messages, add_generation_prompt=True)
    except Exception as error:  # a template's expressions can raise anything
        raise ValueError(f"the chat template failed: {error}") from error


def encode(tokenizer: Tokenizer, text: str, is_raw: bool) -> list[int]:
    """A chat's text has its special tokens already."""
    if text.encode(errors="ignore").decode() != text:
        raise ValueError("the prompt is not valid Unicode; is the terminal's encoding UTF-8?")
    return tokenizer.encode(text, add_special_tokens=is_raw).ids


def room_after(prompt: list[int], config: Config) -> int:
    """How many tokens can follow the prompt."""
    context = config.max_position_embeddings
    if not 0 < len(prompt) < context:
        raise ValueError(f"the prompt has {len(prompt)} tokens, but the model's context allows 1 to {context - 1}")
    if max(prompt) >= config.vocab_size:
        raise ValueError(f"the tokenizer gave token {max(prompt)}, but the model has only {config.vocab_size}")
    return context - len(prompt)


def greedy(logits: torch.Tensor) -> torch.Tensor:
    return logits.argmax(0, keepdim=True)


def sampled(logits: torch.Tensor, temperature: float, top_k: int, top_p: float) -> torch.Tensor:
    """A draw from the `top_k` likeliest tokens, or from the fewest of those that have `top_p` of their probability."""
    best, tokens = logits.topk(min(top_k, len(logits)))
    chances = ((best.double() - best[0]) / temperature).softmax(0)
    return tokens[torch.multinomial(chances * (chances.cumsum(0) - chances < top_p), 1)]


def next_logits(model: Llama, cache: Cache, tokens: torch.Tensor, positions: torch.Tensor, window: int) -> torch.Tensor:
    """It reads no tensor's value, and its shapes depend only on the number of tokens and the window."""
    return model.head(model(tokens, positions, cache, window)[-1])


# It is traced once for each window, and for each size of cache.
compiled_logits = torch.compile(next_logits)


@torch.no_grad()
def generate(
    model: Llama,
    prompt: list[int],
    limit: int,
    end_tokens: Collection[int] = (),
    choose: Callable[[torch.Tensor], torch.Tensor] = greedy,
) -> Iterator[int]:
    """The tokens after the prompt: up to an end token, which is left out, or `limit`, or the end of the context."""
    end = len(prompt) + min(limit, room_after(prompt, model.config))
    cache = model.new_cache(end)
    tokens = torch.tensor(prompt, device=cache.slots.device)
    for start in range(0, len(prompt), PROMPT_PIECE):
        stop = min(start + PROMPT_PIECE, len(prompt))
        logits = next_logits(model, cache, tokens[start:stop], cache.slots[start:stop], stop)
    for position in range(len(prompt), end):
        token = choose(logits)
        if (number := token.item()) in end_tokens:
            return
        yield number
        if position + 1 < end:
            logits = compiled_logits(model, cache, token, token.new_full((1,), position), whole_window(position + 1))


def stream_text(tokenizer: Tokenizer, tokens: Iterable[int], before: list[int]) -> Iterator[str]:
    """A character that spans tokens waits for its last byte. The tokens `before` decide a leading space."""
    decoder = DecodeStream(ids=before, skip_special_tokens=True)
    for token in tokens:
        yield decoder.step(tokenizer, token) or ""


def parse_arguments(parser: argparse.ArgumentParser) -> argparse.Namespace:
    parser.add_argument("prompt", nargs="?", default="Why is the sky blue?", help="what the user says")
    parser.add_argument("--model", default=MODEL, help="a folder, or a name on the model hub")
    parser.add_argument("--precision", choices=PRECISIONS, default="float32", help="of the weights")
    parser.add_argument("--max-tokens", type=int, default=256, help="the longest answer")
    parser.add_argument("--temperature", type=float, default=0.0, help="0 always takes the likeliest token")
    parser.add_argument("--top-k", type=int, default=50, help="sample among so many tokens")
    parser.add_argument("--top-p", type=float, default=0.9, help="and among those with this much of their probability")
    parser.add_argument("--seed", type=int, help="for the same sample each time")
    parser.add_argument("--device", default="cpu", help="where to run")
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--system", help="a system message, in place of the template's own")
    form.add_argument("--raw", action="store_true", help="continue the prompt as it is, without the chat template")
    args = parser.parse_args()
    if args.max_tokens < 1 or args.top_k < 1:
        parser.error("--max-tokens and --top-k must be at least 1")
    if not (0 <= args.temperature < math.inf and 0 < args.top_p <= 1):
        parser.error("--temperature must be at least 0, and --top-p above 0 and at most 1")
    return args


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    args = parse_arguments(parser)
    try:
        folder = find_folder(args.model, FILES)
        config, tokenizer, end_tokens = read_config(folder), read_tokenizer(folder), read_end_tokens(folder)
        text = args.prompt if args.raw else as_chat(folder, args.prompt, args.system)
        prompt = encode(tokenizer, text, args.raw)
        limit = min(args.max_tokens, room_after(prompt, config))
        model = load_model(folder, args.precision, args.device)
        torch.seed() if args.seed is None else torch.manual_seed(args.seed)
    except (OSError, ValueError, RuntimeError) as error:
        parser.error(str(error))

    sample = partial(sampled, temperature=args.temperature, top_k=args.top_k, top_p=args.top_p)
    tokens, times = generate(model, prompt, limit, end_tokens, sample if args.temperature else greedy), []
    sys.stdout.reconfigure(errors="replace")
    for piece in stream_text(tokenizer, tokens, prompt if args.raw else []):
        times.append(time.perf_counter())
        print(piece, end="", flush=True)
    print(flush=True)
    speed = f", {(len(times) - 1) / (times[-1] - times[0]):.1f} a second" if len(times) > 1 else ""
    cause = (
        "" if len(times) < limit else "; stopped by " + ("--max-tokens" if limit == args.max_tokens else "the context")
    )
    print(f"[{len(times)} tokens{speed}{cause}]", file=sys.stderr)


if __name__ == "__main__":
    try:
        main()
    except BrokenPipeError:  # the reader has left, as `head` does; an ordinary exit would try to flush again
        os._exit(1)
