import subprocess
import sys
from pathlib import Path

import pytest

# Each scenario's argument: as a rule, and with --full.
SCENARIOS = {"compiles": (5, 13), "first_calls": (23, 1), "timers": (1000, 20_000), "patience": (0, 0)}


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_an_interrupt_arrives_and_breaks_nothing(scenario, request):
    if scenario == "timers" and sys.version_info >= (3, 13):
        pytest.skip("this Python may take an interrupt before the first line of __exit__")
    argument = SCENARIOS[scenario][request.config.getoption("--full")]
    command = [sys.executable, Path(__file__).with_name("interruptions.py"), scenario, str(argument)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=900)
    assert result.returncode == 0, result.stderr
