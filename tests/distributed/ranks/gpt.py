"""Runs the GPT example, and records its losses and weights: gpt.py FOLDER [ITS ARGUMENTS]."""

import hashlib
import json
import os
import runpy
import sys
from pathlib import Path

folder = Path(sys.argv.pop(1))
main = runpy.run_path(str(Path(__file__).parents[3] / "examples/train_gpt.py"))["main"]
train_step, losses, models = main.__globals__["train_step"], [], []


def recording(model, *arguments, **keywords):
    models[:] = [model]
    losses.append(train_step(model, *arguments, **keywords))
    return losses[-1]


main.__globals__["train_step"] = recording
main()
weights = hashlib.sha256(repr([each.tolist() for each in models[0].parameters()]).encode()).hexdigest()
(folder / os.environ.get("RANK", "alone")).write_text(json.dumps({"losses": losses, "weights": weights}))
