import numpy as np
import pytest

from gpt2lib.architecture import RUN, ThreadedMT19937
from gpt2lib.data import MT19937


@pytest.mark.parametrize("n", [7, 2 * RUN, 3 * RUN + 5, 4 * RUN - 1])
def test_the_numbers_and_what_follows_them_are_the_one_threads(n):
    one, many = MT19937(3), ThreadedMT19937(3)
    assert one.randint32() == many.randint32()
    assert np.array_equal(one.normal(n, 1.0, 0.02), many.normal(n, 1.0, 0.02))
    assert one.get_state() == many.get_state()
