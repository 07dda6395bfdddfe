"""PyTorch's results, recorded and played back without it."""

import numpy as np
import pytest
import torch

from gpt2course.checking import wire
from gpt2course.website.exercises.missing import NotInPage
from gpt2course.website.exercises.tape import CallableHandle, Tape, playing

X = np.arange(6.0).reshape(2, 3)


def gradient(torch, x):
    leaf = torch.tensor(x, requires_grad=True)
    first, second = (1 - leaf.softmax(-1) * leaf.shape[1]).unbind()
    with torch.enable_grad():
        (first * second).sum().backward()
    leaf.grad[0] += 1
    return x + leaf.grad.numpy(), float(leaf.detach().max(-1).values[1])


@pytest.fixture
def entries():
    with playing(recording := Tape(None)):
        gradient(CallableHandle("torch", torch), X)
    return wire.decode(wire.encode(recording.entries))


def test_a_tape_gives_what_pytorch_gave(entries):
    with playing(Tape(entries)):
        played = gradient(CallableHandle("torch"), X * (1 + 1e-15))
    np.testing.assert_allclose(played[0], gradient(torch, X)[0], rtol=1e-12)
    assert played[1] == 5


@pytest.mark.parametrize(
    "ask",
    [
        lambda torch: gradient(torch, X + 1),
        lambda torch: gradient(torch, X.T),
        lambda torch: torch.zeros(3),
        lambda torch: (gradient(torch, X), gradient(torch, X)),
    ],
)
def test_a_tape_refuses_what_it_was_not_asked(entries, ask):
    with playing(Tape(entries)), pytest.raises(NotInPage):
        ask(CallableHandle("torch"))
