"""The contour kernels must vectorise for the Raspberry Pi's NEON, whatever machine runs the tests."""

import os
import subprocess
import sys

import pytest

COMPILE_FOR_A_PI = """
import re

import llvmlite.binding as llvm
import numba
import numpy as np

import occam
from occam.shared.contours import cleanup, shadows

frames = np.random.default_rng(0).integers(256, size=(4, 40, 70), dtype=np.uint8)
occam.find_contours(occam.Stack(frames, [occam.Flash(angle) for angle in (0, 90, 180, 270)]))
llvm.initialize_all_targets()
llvm.initialize_all_asmprinters()
machine = llvm.Target.from_triple("aarch64-linux-gnu").create_target_machine(cpu="cortex-a72", opt=3)
names = "_load _light _scales _add_drops _smooth _join _confide _count_above _store"
names += " _add_balance _sobel _change_across _add_gloss_edges"
for kernel in [*(getattr(shadows, name) for name in names.split()), cleanup._ridges]:
    # Reference counting has been lowered to x86 built-ins, which become ordinary calls.
    module = llvm.parse_assembly(kernel.inspect_llvm(kernel.signatures[0]).replace("@llvm.x86.", "@x86."))
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    tuning = llvm.create_pipeline_tuning_options(speed_level=3)
    tuning.loop_vectorization = True
    builder = llvm.create_pass_builder(machine, tuning)
    builder.getModulePassManager().run(module, builder)
    print(kernel.__name__, len(re.findall(r"v\\d+\\.(?:16b|8h|4s), v\\d+", machine.emit_assembly(module))))
"""


@pytest.mark.slow
def test_each_dense_loop_becomes_neon_instructions(tmp_path):
    # Numba's own vectorisers are off, so that all vectors in the assembly were made for the Pi.
    scalar = {
        "NUMBA_LOOP_VECTORIZE": "0",
        "NUMBA_SLP_VECTORIZE": "0",
        "NUMBA_OPT": "0",
        "NUMBA_CACHE_DIR": str(tmp_path),
    }
    output = subprocess.check_output([sys.executable, "-c", COMPILE_FOR_A_PI], env=os.environ | scalar, text=True)
    counts = {name: int(count) for name, count in map(str.split, output.splitlines())}
    assert len(counts) == 14
    assert min(counts.values()) >= 2, counts
