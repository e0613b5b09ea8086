"""Feeds a reader damaged and outsized files, under caps. It runs alone: python -m tests.robustness.fuzzing --help

Each input is written to FOLDER/input before it is read, so the one that kills the process stays there.
"""

import argparse
import faulthandler
import json
import random
import re
import resource
import signal
import sys
import traceback
import warnings
from collections import Counter
from pathlib import Path

from tests.robustness import readers

MORE_MEMORY_BYTES = 1 << 30
# Of processor time for one input, which may have to compile a kernel.
SECONDS = 10


def cap_memory():
    if sys.platform == "linux":
        mapped = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (mapped + MORE_MEMORY_BYTES,) * 2)


def outcome(reader, path, data):
    """What came of reading: "read", "refused" and the message, or "fault" and the traceback."""
    path.write_bytes(data)
    signal.setitimer(signal.ITIMER_PROF, SECONDS)
    try:
        reader.read(path)
    except Exception as error:
        return ("refused", str(error)) if reader.is_clear(error, path) else ("fault", traceback.format_exc(-4))
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    return "read", ""


def fuzz(reader, path, seed, count):
    counts, faults = Counter(), {}
    for number, sound in enumerate(reader.sound):
        assert (found := outcome(reader, path, sound))[0] == "read", (number, found)
    for name, (data, expected) in reader.outsized().items():
        if expected not in " ".join(found := outcome(reader, path, data)) or found[0] == "fault":
            faults[name] = f"{name}: expected {expected!r}, got {found[0]} {found[1][-1500:]}"
    for number in range(count):
        kind, text = outcome(reader, path, reader.damaged(random.Random(f"{seed} {number}")))
        counts[kind] += 1
        if kind == "fault":  # one example of each message
            faults.setdefault(re.sub(r"\d+", "", text.splitlines()[-1])[:120], f"input {number}: {text[-1500:]}")
    return {"counts": counts, "faults": list(faults.values())}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("count", type=int)
    parser.add_argument("readers", nargs="+", choices=readers.READERS)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    faulthandler.enable()
    faulthandler.register(signal.SIGPROF, chain=True)  # it shows the stack, and the signal then kills
    chosen = {name: readers.READERS[name](options.folder) for name in options.readers}
    cap_memory()
    path = options.folder / "input"
    print(json.dumps({name: fuzz(each, path, options.seed, options.count) for name, each in chosen.items()}))


if __name__ == "__main__":
    main()
