import numpy as np
import pytest

from gpt2course.lessons.common.oracle import Oracle
from gpt2lib import cpu


def likeliest_ending(model, context, endings):
    """One sequence at a time, with no padding, in PyTorch."""
    means = []
    for ending in endings:
        logits = model.logits(np.array([context + ending[:-1]]))[0, len(context) - 1 :]
        losses = np.log(np.exp(logits).sum(axis=1)) - logits[range(len(ending)), ending]
        means.append(losses.mean())
    return int(np.argmin(means))


@pytest.mark.parametrize("B", [4, 9, 16])
@pytest.mark.parametrize("right", [23, 10, 0])
def test_the_score_is_that_of_an_independent_computation(toy, tmp_path, B, right):
    model = Oracle(cpu.GPT2.load(toy.model, ops="plain").params, toy.config.NH, toy.config.V)
    examples = []
    for number, (_, context, endings) in enumerate(toy.examples(23)):
        label = likeliest_ending(model, context, endings) + (number >= right)
        examples.append((label % 4, context, endings))
    path = toy.write_hellaswag(tmp_path / "swag.bin", examples)
    toy.train(f"-h 1 -b {B} -l 0 -x 3 -v 2 --hellaswag-data", path, "-o", tmp_path)
    lines = [line for line in (tmp_path / "main.log").read_text().splitlines() if "eval" in line]
    assert lines == [f"s:{step} eval:{right / 23:.4f}" for step in (2, 3)]


def test_a_file_that_does_not_fit_or_is_cut_short_is_refused(toy, tmp_path):
    def complaint(words, examples, cut=0):
        path = toy.write_hellaswag(tmp_path / "swag.bin", examples)
        path.write_bytes(path.read_bytes()[: path.stat().st_size - cut])
        return toy.train(f"-h 1 -b 4 {words} --hellaswag-data", path, status=1).err

    assert "-b of at least 4" in complaint("-b 3", toy.examples(3))
    assert "-t of at least 9" in complaint("", [(0, [1] * 8, [[2, 3]] * 4)])
    assert "vocabulary of 45" in complaint("", [(0, [1], [[45]] * 4)])
    assert "damaged, at example 2" in complaint("", toy.examples(3), cut=2)
    assert "damaged, at example 0" in complaint("", [(4, [1], [[2]] * 4)])


@pytest.mark.parametrize("count", [-1, 0, 2])
def test_a_header_that_counts_too_few_examples_is_damage(toy, tmp_path, count):
    path = toy.write_hellaswag(tmp_path / "swag.bin", toy.examples(6))
    raw = path.read_bytes()
    path.write_bytes(raw[:8] + count.to_bytes(4, "little", signed=True) + raw[12:])
    assert "damaged" in toy.train("-b 4 -h 1 --hellaswag-data", path, status=1).err
