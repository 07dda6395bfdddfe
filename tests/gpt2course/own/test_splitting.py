import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpt2course.own.splitting import PASSAGE, Spool, lot, passages


def split(text, share):
    spool = Spool(io.BytesIO())
    for passage in passages([text]):
        spool.add(passage, opens=not spool.size)
    assert spool.hold_out(share)
    assert "".join(passage.text for passage in spool) == text
    return spool, sum(passage.size for passage in spool if passage.held) / spool.size


@given(
    st.lists(st.tuples(st.sampled_from(["a", "word ", "é\n"]), st.integers(1, 3000)), max_size=5)
)
def test_passages_are_short_and_join_up_to_the_text(runs):
    pieces = [piece * times for piece, times in runs]
    cut = list(passages(pieces))
    assert "".join(cut) == "".join(pieces)
    assert all(0 < len(passage) <= PASSAGE for passage in cut)


def test_a_lot_is_the_start_of_the_sha256_so_that_every_machine_draws_the_same():
    assert lot("abc") == 0xBA7816BF8F01 / 2**48


@pytest.mark.parametrize("share", [0.02, 0.05, 0.5, 0.9])
@pytest.mark.parametrize(
    "line", ["Line {} tells of the mill pond.\n", "第{}行说的是磨坊的池塘和水里的鱼。"]
)
def test_the_share_held_out_is_near_that_asked_for_at_any_size(share, line):
    for count in (80, 150, 700, 9000):
        spool, held = split("".join(map(line.format, range(count))), share)
        assert abs(held - share) <= min(share, 1 - share) / 4
        assert not spool.parts_copies


def test_copies_stay_on_one_side_unless_the_text_is_little_else():
    spool = Spool(io.BytesIO())
    for i in range(600):
        spool.add(f"Row {i % 200}.", opens=True)
    spool.hold_out(0.05)
    held = {passage.text for passage in spool if passage.held}
    assert held and not held & {passage.text for passage in spool if not passage.held}
    spool, share = split("all work and no play\n" * 2000, 0.05)
    assert spool.parts_copies and share == pytest.approx(0.05, rel=0.25)
