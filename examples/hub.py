"""Finding a pretrained model's files, for generate.py and classify.py."""

import json
from pathlib import Path
from typing import Any

from huggingface_hub import snapshot_download


def find_folder(model: str, patterns: list[str]) -> Path:
    """`model` if that is a folder. Otherwise it is a name on the hub, whose files that match are downloaded once."""
    folder = Path(model)
    if not folder.is_dir():
        try:
            folder = Path(snapshot_download(model, allow_patterns=patterns))
        except (OSError, ValueError) as error:
            raise ValueError(f"{model!r} is not a folder, and the model hub did not supply it: {error}") from error
    return folder


def required(folder: Path, name: str) -> Path:
    if not (folder / name).is_file():
        raise ValueError(f"{folder} has no {name}")
    return folder / name


def read_json(folder: Path, name: str) -> dict[str, Any]:
    data = required(folder, name).read_bytes()
    try:
        value = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{folder / name} is not JSON: {error}") from error
    if not isinstance(value, dict):
        raise ValueError(f"{folder / name} is not a JSON object")
    return value
