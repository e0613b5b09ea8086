"""Scores jittensor on PyTorch's test databases, and writes each check's outcomes as JSON.

    python -m tests.conformance.sweep OUTPUT CHECK... [--device DEVICE] [--shard INDEX COUNT]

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

MORE_DTYPES = "float64,float16,bfloat16,int64,int32,uint8,bool,complex64"


def score_operators(check, device, shard, shards):
    """`dtypes` is the check `forward` on the other dtypes. An entry stays in its shard when others come or go."""
    entries = [op for op in opinfo_score.op_db if zlib.crc32(op.full_name.encode()) % shards == shard]
    check, dtypes, samples = ("forward", MORE_DTYPES, 10) if check == "dtypes" else (check, None, 40)
    options = argparse.Namespace(
        check=check,
        lib="jittensor",
        device=device,
        dtypes=dtypes or opinfo_score.CHECKS[check][2],
        only=",".join(op.full_name for op in entries),
        samples=samples if device == "cpu" else 5,
        verbose=False,
    )
    if device == "cpu" or os.environ.get("JITTENSOR_CUDA") == "emulate":
        return opinfo_score.score(options)
    # Importing the database has started the driver, which does not survive the fork that `score` makes.
    entries = [op for op in entries if not opinfo_score.matches(op.full_name, opinfo_score.OUT_OF_SCOPE)]
    outcomes = {op.full_name: opinfo_score.score_entry(op, options) for op in entries}
    return {name: reason for name, reason in outcomes.items() if reason is not None}


def score_classes(check):
    """Only the modules and optimizers that jittensor offers."""
    from tests.conformance import nn_score

    namespace = jittensor.nn if check == "modules" else jittensor.optim
    offered = [(name, trials) for name, trials in getattr(nn_score, check)() if hasattr(namespace, name)]
    outcomes = {name: nn_score.first_failure(jittensor, name, trials) for name, trials in offered}
    return {name: reason for name, reason in outcomes.items() if reason is not None}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("checks", nargs="+", choices=[*opinfo_score.CHECKS, "dtypes", "modules", "optimizers"])
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--shard", type=int, nargs=2, default=(0, 1))
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    outcomes = {}
    for check in options.checks:
        is_of_classes = check in ("modules", "optimizers")
        outcomes[check] = (
            score_classes(check) if is_of_classes else score_operators(check, options.device, *options.shard)
        )
    options.output.write_text(json.dumps(outcomes, indent=1))


if __name__ == "__main__":
    main()
