from importlib.util import find_spec
from pathlib import Path
from textwrap import dedent

import pytest

from jittensor.schema.declarations import read_declarations


@pytest.fixture(scope="session")
def aten_file():
    return Path(find_spec("torchgen").origin).parent / "packaged/ATen/native/native_functions.yaml"


@pytest.fixture(scope="session")
def aten(aten_file):
    return read_declarations(aten_file)


@pytest.fixture
def read(tmp_path):
    """Read text or bytes as the file `ops.yaml`."""

    def read(content, strict=False):
        path = tmp_path / "ops.yaml"
        path.write_bytes(dedent(content).lstrip("\n").encode() if isinstance(content, str) else content)
        return read_declarations(path, strict=strict)

    return read
