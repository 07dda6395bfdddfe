import pytest

from gpt2lib.config import Config
from gpt2lib.gpt2 import parameter_shapes, total_size


@pytest.mark.parametrize("descriptor", ["d12", "gpt2:d12"])
def test_d12_is_gpt2_124m(descriptor):
    assert total_size(parameter_shapes(Config.from_descriptor(descriptor))) == 124_475_904


def test_a_gpt3_descriptor_names_the_channels():
    config = Config.from_descriptor("gpt3:c1536")
    assert (config.P, config.L, config.C // config.NH) == (2048, 24, 96)


def test_an_unknown_descriptor_lists_the_known_ones():
    with pytest.raises(ValueError, match="'d13' describes no model; choose from d6, d12"):
        Config.from_descriptor("d13")


@pytest.mark.parametrize(
    ("change", "message"),
    [({"L": 0}, "L must"), ({"C": 8.0}, "C must"), ({"NH": 3}, "evenly"), ({"Vp": 4}, "smaller")],
)
def test_impossible_sizes_are_refused(change, message):
    with pytest.raises(ValueError, match=message):
        Config(**{"P": 4, "V": 5, "L": 1, "NH": 2, "C": 8, "Vp": 8} | change)
