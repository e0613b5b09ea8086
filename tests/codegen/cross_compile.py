"""The `jittensor` command as a Linux machine of another architecture would run it. It can compile there, but not run.

python tests/codegen/cross_compile.py ARCHITECTURE warm --manifest FILE
"""

import sys

import llvmlite.binding as llvm

if __name__ == "__main__":
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    llvm.get_process_triple = lambda: f"{sys.argv[1]}-unknown-linux-gnu"

    from jittensor.cli import main

    sys.exit(main(sys.argv[2:]))
