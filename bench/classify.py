"""Time the model of examples/classify.py on jittensor and on PyTorch, and compare their logits.

    python -m bench.classify [--batches 1 16] [--seconds 1.5] [--compile]

The images are random, and each figure is the best call. Both layouts are timed; the example is contiguous.
"""

from __future__ import annotations

import argparse
import importlib
import json
import sys
import time
from typing import Any

import numpy as np

from bench.processes import example, results_of

LAYOUTS = ("contiguous_format", "channels_last")
TOLERANCE = 1e-3


def measure(library: str, model_name: str | None, batches: list[int], seconds: float, compiles: bool) -> dict[str, Any]:
    torch = sys.modules["jittensor"] = importlib.import_module(library)
    sys.modules["jittensor.nn"] = torch.nn
    classify = example("classify")
    folder = classify.find_folder(model_name or classify.MODEL, classify.FILES)
    model, results = classify.load_model(folder), {}
    size = classify.read_preparation(classify.read_json(folder, "config.json")).size
    for layout in LAYOUTS:
        model.to(memory_format=getattr(torch, layout))
        forward = torch.compile(model) if compiles and library == "jittensor" else model
        for batch in batches:
            pixels = np.random.default_rng(0).standard_normal((batch, 3, size, size), np.float32)
            images, times = torch.from_numpy(pixels).contiguous(memory_format=getattr(torch, layout)), []
            while len(times) < 3 or sum(times[1:]) < seconds:
                start = time.perf_counter()
                with torch.inference_mode():
                    logits = forward(images)
                times.append(time.perf_counter() - start)
            results[f"{layout}, batch {batch}"] = min(times), logits.tolist()
    return results


def compare() -> None:
    ours, theirs = results_of("classify", "jittensor"), results_of("classify", "torch")
    print(f"{'':30}{'jittensor':>11}{'PyTorch':>11}{'ratio':>7}  largest difference of logits")
    for case, (seconds, logits) in ours.items():
        their_seconds, their_logits = theirs[case]
        error = np.abs(np.subtract(logits, their_logits)).max()
        print(
            f"{case:30}{1e3 * seconds:8.1f} ms{1e3 * their_seconds:8.1f} ms{their_seconds / seconds:7.2f}  {error:.1e}"
        )
        if not error < TOLERANCE:
            raise SystemExit("the logits differ")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", help="a folder, or a name on the model hub; by default the example's")
    parser.add_argument("--batches", type=int, nargs="+", default=[1, 16])
    parser.add_argument("--seconds", type=float, default=1.5, help="for each figure")
    parser.add_argument("--compile", action="store_true", help="compile ours; PyTorch stays eager")
    parser.add_argument("--library", choices=["jittensor", "torch"], help="time only this one, and print JSON")
    options = parser.parse_args()
    if options.library:
        print(json.dumps(measure(options.library, options.model, options.batches, options.seconds, options.compile)))
    else:
        compare()


if __name__ == "__main__":
    main()
