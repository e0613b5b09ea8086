"""The default number of threads."""

import os
import subprocess
import sys

import pytest

from jittensor.runtime import threads


def version_1(folder, quota):
    return {f"cpu/{folder}/cpu.cfs_quota_us": f"{quota}\n", f"cpu/{folder}/cpu.cfs_period_us": "100000\n"}


GROUPS = {
    "no limit": ("0::/\n", {"cpu.max": "max 100000\n"}, []),
    "a container": ("0::/\n", {"cpu.max": "400000 100000\n"}, [4]),
    "part of a core": ("0::/\n", {"cpu.max": "1000 100000\n"}, [1]),
    "ancestors": ("0::/a/b:c/d\n", {"a/cpu.max": "125000 50000\n", "a/b:c/d/cpu.max": "800000 100000\n"}, [3, 8]),
    "another group": ("0::/a\n", {"b/cpu.max": "100000 100000\n"}, []),
    "version 1": ("3:cpuset:/b\n2:cpu,cpuacct:/a\n0::/\n", version_1("a", 150000) | version_1("b", 1), [2]),
    "version 1 with no limit": ("1:cpu:/\n", version_1(".", -1), []),
    "version 1 under the host's path": ("1:cpu:/docker/1f\n", version_1(".", 600000), [6]),
    "nonsense": ("\n?\n0::/a\n", {"cpu.max": "5 0", "a/cpu.max": "5"}, []),
}


@pytest.mark.parametrize("case", GROUPS)
def test_quotas(case, tmp_path):
    membership, files, expected = GROUPS[case]
    for name, text in (files | {"cgroup": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert list(threads._quotas(str(tmp_path / "cgroup"), str(tmp_path))) == expected


@pytest.mark.parametrize(("quotas", "variable", "expected"), [([], "", 64), ([96, 4], "", 4), ([4], "6,2", 6)])
def test_the_least_limit_holds_unless_a_variable_is_set(quotas, variable, expected, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda process: range(64), raising=False)
    monkeypatch.setattr(threads, "_quotas", lambda *paths: quotas)
    monkeypatch.delenv("JITTENSOR_NUM_THREADS", raising=False)
    monkeypatch.setenv("OMP_NUM_THREADS", variable)
    assert threads._default_count() == expected


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs affinity masks")
def test_a_process_on_one_core_has_one_thread():
    program = "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]); import jittensor as jt\n"
    environment = os.environ | {"JITTENSOR_NUM_THREADS": "", "OMP_NUM_THREADS": ""}
    command = [sys.executable, "-c", program + "print(jt.get_num_threads())"]
    assert subprocess.check_output(command, env=environment, timeout=300) == b"1\n"
