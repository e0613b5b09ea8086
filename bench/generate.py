"""Time examples/generate.py beside `transformers` on PyTorch, or with --quality measure what each precision loses.

    python -m bench.generate [--prompt 128] [--tokens 32] [--precisions float32 int8] [--quality]

Both decode greedily after the same prompt, and the best round counts. PyTorch's int8 is its `quantize_dynamic`, which
rounds the activations too. It has no int4 without another package, so ours is compared with its int8.
"""

from __future__ import annotations

import argparse
import json
import math
import time
from collections.abc import Callable
from pathlib import Path
from pydoc_data.topics import topics
from types import SimpleNamespace
from typing import Any

from bench.processes import example, results_of

# Gives the tokens after a prompt, and the time at which each was known.
Writer = Callable[[list[int], int], tuple[list[int], list[float]]]
PASSAGES, PASSAGE_LENGTH = ("execmodel", "objects", "import", "try"), 512


def our_writer(folder: Path, precision: str) -> Writer:
    generate = example("generate")
    model = generate.load_model(folder, precision)

    def write(prompt: list[int], count: int) -> Any:
        return tuple(zip(*[(x, time.perf_counter()) for x in generate.generate(model, prompt, count)], strict=True))

    return write


def their_writer(folder: Path, precision: str) -> Writer:
    import torch
    from transformers import AutoModelForCausalLM

    model = AutoModelForCausalLM.from_pretrained(folder, dtype="bfloat16" if precision == "bfloat16" else "float32")
    if precision == "int8":
        torch.ao.quantization.quantize_dynamic(model, {torch.nn.Linear}, inplace=True)
    model.generation_config.eos_token_id = None

    @torch.inference_mode()
    def write(prompt: list[int], count: int) -> Any:
        times: list[float] = []
        clock = SimpleNamespace(put=lambda _: times.append(time.perf_counter()), end=lambda: None)
        tokens = torch.tensor([prompt])
        options = {"attention_mask": torch.ones_like(tokens), "max_new_tokens": count, "do_sample": False}
        return model.generate(tokens, streamer=clock, **options)[0, len(prompt) :].tolist(), times[-count:]

    return write


def speeds(write: Writer, prompt: list[int], count: int, rounds: int) -> dict[str, Any]:
    reading, writing = [], []
    for _ in range(rounds):
        start = time.perf_counter()
        tokens, times = write(prompt, count)
        reading.append(len(prompt) / (times[0] - start))
        writing.append((len(times) - 1) / (times[-1] - times[0]))
    return {"prompt": max(reading), "decoding": max(writing), "tokens": tokens}


def compare_speeds() -> None:
    ours, theirs = results_of("generate", "jittensor"), results_of("generate", "torch")
    print(
        f"{'tokens a second':16}"
        + "".join([f"{part:>10}{'PyTorch':>9}{'ratio':>7}" for part in ("prompt", "decoding")])
    )
    for precision, own in ours.items():
        other = theirs[precision.replace("int4", "int8")]
        cells = [
            f"{own[part]:10.1f}{other[part]:9.1f}{own[part] / other[part]:7.2f}" for part in ("prompt", "decoding")
        ]
        print(f"{precision:16}" + "".join(cells))
    if "float32" in ours and ours["float32"]["tokens"] != theirs["float32"]["tokens"]:
        raise SystemExit("the float32 tokens differ")


def compare_quality(folder: Path, passages: list[list[int]], precisions: list[str]) -> None:
    import jittensor

    def predict(model: Any, tokens: Any) -> Any:
        cache, length = model.new_cache(len(tokens)), len(tokens)
        return model.head(model(tokens, cache.slots[:length], cache, length)).float()

    texts = [jittensor.tensor(passage) for passage in passages]
    answers, likeliest = jittensor.cat([text[1:] for text in texts]), {}
    print(f"{len(answers)} tokens\n{'':10}{'weights':>10}{'perplexity':>12}  likeliest token is float32's")
    for precision in dict.fromkeys(["float32", *precisions]):
        model = example("llama").load_model(folder, precision)
        logits = jittensor.cat([predict(model, text[:-1]) for text in texts])
        likeliest[precision] = logits.argmax(1)
        size = sum([each.nbytes for each in (*model.parameters(), *model.buffers())]) / 2**20
        perplexity = math.exp(jittensor.nn.functional.cross_entropy(logits, answers).item())
        agreement = (likeliest[precision] == likeliest["float32"]).float().mean().item()
        print(f"{precision:10}{size:6.0f} MiB{perplexity:12.2f}  {agreement:.1%}")


def main() -> None:
    generate = example("generate")
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default=generate.MODEL)
    parser.add_argument("--precisions", nargs="+", choices=generate.PRECISIONS, default=generate.PRECISIONS)
    parser.add_argument("--prompt", type=int, default=128, help="its length in tokens")
    parser.add_argument("--tokens", type=int, default=32, help="how many to decode")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--quality", action="store_true", help="score passages of Python's help topics instead")
    parser.add_argument("--library", choices=["jittensor", "torch"], help="time only this one, and print JSON")
    options = parser.parse_args()
    if min(options.prompt, options.tokens - 1, options.rounds) < 1:
        parser.error("--prompt and --rounds must be at least 1, and --tokens at least 2")
    if not (options.library or options.quality):
        return compare_speeds()
    folder = generate.find_folder(options.model, generate.FILES)
    tokenizer = generate.read_tokenizer(folder)
    passages = [tokenizer.encode(topics[name]).ids for name in PASSAGES]
    if options.quality:
        return compare_quality(folder, [each[: PASSAGE_LENGTH + 1] for each in passages], options.precisions)
    prompt = [token for passage in passages for token in passage][: options.prompt]
    writer, precisions = our_writer, options.precisions
    if options.library == "torch":
        writer, precisions = their_writer, dict.fromkeys([each.replace("int4", "int8") for each in precisions])
    print(
        json.dumps({each: speeds(writer(folder, each), prompt, options.tokens, options.rounds) for each in precisions})
    )


if __name__ == "__main__":
    main()
