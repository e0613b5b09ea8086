"""Scores the entries of PyTorch's test databases whose public names jittensor offers, and writes the outcomes as JSON.

    python -m tests.conformance.sweep CHECK OUTPUT [--full] [--device DEVICE] [--shard INDEX COUNT]

It is a program of its own because importing those databases changes settings of PyTorch and Hypothesis.
"""

import argparse
import json
import os
import warnings
import zlib
from pathlib import Path

import torch

import jittensor
from tests.conformance import opinfo_score

# Without --full, one operator entry in this many is scored: always the same ones.
SLICE = 4


def look_up(root, dotted_name):
    for part in dotted_name.split("."):
        root = getattr(root, part, None)
    return root


def is_offered(name):
    method = name if hasattr(torch.Tensor, name) or callable(look_up(torch, name)) else name + "_"
    return callable(look_up(jittensor, name)) or hasattr(jittensor.Tensor, method) or name == "slice"


def score_operators(check, device, full, shard):
    names = [op.full_name for op in opinfo_score.op_db if is_offered(op.name)][shard[0] :: shard[1]]
    only = ",".join(name for name in names if full or zlib.crc32(name.encode()) % SLICE == 0)
    dtypes = opinfo_score.CHECKS[check][2]
    options = {"check": check, "lib": "jittensor", "device": device, "dtypes": dtypes, "only": only}
    options = argparse.Namespace(**options, samples=40, verbose=False)
    if device == "cpu" or os.environ.get("JITTENSOR_CUDA") == "emulate":
        return opinfo_score.score(options)
    # Importing the database has started the driver, which does not survive the fork that `score` makes.
    entries = [op for op in opinfo_score.op_db if op.full_name in only.split(",")]
    entries = [op for op in entries if not opinfo_score.matches(op.full_name, opinfo_score.OUT_OF_SCOPE)]
    outcomes = {op.full_name: opinfo_score.score_entry(op, options) for op in entries}
    return {name: reason for name, reason in outcomes.items() if reason is not None}


def score_classes(check):
    from tests.conformance import nn_score

    namespace = jittensor.nn if check == "modules" else jittensor.optim
    offered = [(name, trials) for name, trials in getattr(nn_score, check)() if hasattr(namespace, name)]
    outcomes = {name: nn_score.first_failure(jittensor, name, trials) for name, trials in offered}
    return {name: reason for name, reason in outcomes.items() if reason is not None}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=[*opinfo_score.CHECKS, "modules", "optimizers"])
    parser.add_argument("output", type=Path)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--full", action="store_true")
    parser.add_argument("--shard", type=int, nargs=2, default=(0, 1))
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    if options.check in opinfo_score.CHECKS:
        outcomes = score_operators(options.check, options.device, options.full, options.shard)
    else:
        outcomes = score_classes(options.check)
    options.output.write_text(json.dumps(outcomes, indent=1))


if __name__ == "__main__":
    main()
