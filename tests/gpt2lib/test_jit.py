import os
import subprocess
import sys

from gpt2lib.distributed.spawn import environment

SUMS = """
import hashlib
import numpy as np
from gpt2lib.cpu import fast

x = np.random.default_rng(0).standard_normal((1, 64, 203)).astype(np.float32)
out, (mean, rstd) = np.empty_like(x), np.empty((2, 1, 64), np.float32)
fast.layernorm_forward(out, mean, rstd, x, x[0, 0], x[0, 1])
print(hashlib.sha256(out).hexdigest())
"""


def test_the_process_that_compiles_a_kernel_gets_the_bits_of_one_that_loads_it(tmp_path):
    def bits():
        env = environment() | {"NUMBA_CACHE_DIR": os.fspath(tmp_path)}
        return subprocess.check_output([sys.executable, "-c", SUMS], env=env)

    compiling = bits()
    assert list(tmp_path.rglob("*.nbc"))
    assert bits() == compiling
