"""Checks for A3/07_two_ends."""

import numpy as np
import torch

from gpt2course.checking.definition import check
from gpt2course.checking.no_warnings import no_warnings
from gpt2course.checking.trial import Trial
from gpt2course.lessons.common import kernel_checks as kernels
from gpt2course.lessons.common.kernel_checks import ATOMICS, Launched, rounded


def _require_packs(trial: Trial, launched: Launched) -> None:
    # Token ids are read singly, so a kernel that uses packs still averages under 16 bytes.
    width = launched.counts[0].bytes_per_access
    if width < 8:
        trial.fail(
            f"correct, but its accesses to global memory average only {width:.1f} bytes",
            mistake="It moves single numbers. Load and store whole packs, of 16 bytes.",
        )


@check("A3.encoder_forward", points=2, difficulty=1, minutes=15)
def encoder_forward(trial: Trial) -> None:
    """The encoder, a pack for each thread"""
    B, T, packs = trial.sizes(3, low=3, high=7)
    _encoder_case(trial, B, T, 8 * packs, P=B * T + 1, bf16=False, spare_blocks=1)
    _encoder_case(trial, T, B, 8 * packs + 16, P=B, bf16=True, spare_blocks=0)


def _encoder_case(
    trial: Trial, B: int, T: int, C: int, P: int, bf16: bool, spare_blocks: int
) -> None:
    N, V, pack = B * T, B * T + 11, 8 if bf16 else 4
    tokens = trial.tokens(N, below=V)
    wte, wpe = rounded(trial.normal(V, C), bf16), rounded(trial.normal(P, C), bf16)
    arguments = {"out": trial.output(N, C), "tokens": tokens, "wte": wte, "wpe": wpe}
    causes = {
        "out-of-bounds": "The grid has threads to spare, and `out` ends after N * C elements: "
        "look at your guard. If it is right, look at which row of each table you read.",
        "misaligned": "A thread's number counts packs, and an address counts elements. Each of "
        "the three addresses must be a multiple of PACK.",
        "unwritten": "Some packs belong to no thread. N counts rows, so `out` has N * C "
        "elements, and each thread of the whole grid takes PACK of them.",
    }
    grid = -(-N * C // pack // 32) + spare_blocks
    launched = kernels.launch(
        trial,
        "encoder_forward",
        grid,
        32,
        arguments | {"N": N, "T": T, "C": C},
        bf16=bf16,
        causes=causes,
    )
    rows, first_pack = np.arange(N), np.arange(C) % pack
    of_token, of_position = wte[tokens].astype(np.float64), wpe[rows % T].astype(np.float64)
    mistakes = {
        "This is the token's row alone: its position was never added.": of_token,
        "`wpe` is indexed by the row of the batch. Positions start again in each sequence.": (
            of_token + wpe[rows % P]
        ),
        "`wpe` is indexed by the sequence's number. The position is the remainder.": (
            of_token + wpe[rows // T % P]
        ),
        "`wte` is indexed by the row of the batch, not by the token that stands there.": (
            wte[rows] + of_position
        ),
        "Every thread read the first pack of its row of `wte`: the channel is missing.": (
            of_token[:, first_pack] + of_position
        ),
        "Every thread read the first pack of its row of `wpe`: the channel is missing.": (
            of_token + of_position[:, first_pack]
        ),
        "Every thread read the first pack of both rows: the channel is missing.": (
            (of_token + of_position)[:, first_pack]
        ),
    }
    launched.close("out", of_token + of_position, mistakes)
    _require_packs(trial, launched)


@check("A3.encoder_backward", points=3, difficulty=2, minutes=20, stretch=True, banned=ATOMICS)
def encoder_backward(trial: Trial) -> None:
    """The token table's gradient, without atomics"""
    V, extra = trial.sizes(2, low=7, high=12)
    _scatter_case(trial, V, N=40 + extra, C=72, threads=32, bf16=False)
    _scatter_case(trial, V + 1, N=70 + extra, C=40, threads=64, bf16=True)


def _by_token(tokens: np.ndarray, rows: np.ndarray, V: int) -> np.ndarray:
    sums = np.zeros((V, rows.shape[1]))
    np.add.at(sums, tokens, rows)
    return sums


def _scatter_case(trial: Trial, V: int, N: int, C: int, threads: int, bf16: bool) -> None:
    # One token is common, one is absent, and the rest occur: the first and the last among them.
    common, absent = trial.rng.choice(np.arange(1, V - 1), 2, replace=False)
    present = np.delete(np.arange(V), absent)
    tokens = np.concatenate([np.full(N // 2, common), np.resize(present, N - N // 2)])
    trial.rng.shuffle(tokens)
    order = np.argsort(tokens, kind="stable").astype(np.int32)
    starts = np.searchsorted(tokens[order], np.arange(V + 1)).astype(np.int32)
    before, dout = trial.normal(V, C), rounded(trial.normal(N, C), bf16)
    causes = {
        "race": "Two threads add to one element of `dwte`. A block owns its token's row, and its "
        "threads share out the channels, not the group's rows. A thread's channels are a whole "
        "block apart, and a block need not have 32 threads.",
        "out-of-bounds": "A group ends just before `starts[v + 1]`, and a block may have more "
        "threads than channels. Look at where each of your loops stops.",
    }
    launched = kernels.launch(
        trial,
        "encoder_backward",
        V,
        threads,
        {"dwte": trial.updated(before), "dout": dout, "order": order, "starts": starts, "C": C},
        bf16=bf16,
        floats=["dwte"],
        causes=causes,
    )
    sums, occurs = _by_token(tokens, dout, V), (np.diff(starts) > 0)[:, None]
    first, last = (dout[order[np.minimum(i, N - 1)]] for i in (starts[:-1], starts[1:] - 1))
    carried, narrow = sums.copy(), np.zeros((V, C), np.float32)
    for c in range(threads, C):
        carried[:, c] += carried[:, c - threads]
    for token, row in zip(tokens, dout, strict=True):
        narrow[token] = rounded(narrow[token] + row)
    overwritten = "`dwte` was overwritten. It already holds a gradient: add to it."
    mistakes = {
        overwritten: np.where(occurs, sums, before),
        f"{overwritten} That goes for absent tokens too.": sums,
        "`dout` is indexed by a place in `order`, not by the row that is written there.": (
            before + _by_token(tokens[order], dout, V)
        ),
        "Each thread did one channel only, and the block has fewer threads than C.": (
            before + sums * (np.arange(C) < threads)
        ),
        "The sum was not set back to 0 for a thread's next channel.": before + carried,
        "Only the last row of each group counts here.": before + last * occurs,
        "Only the first row of each group counts here.": before + first * occurs,
        "The last row of each group is left out.": before + sums - last * occurs,
        "The running sum is rounded to bf16 at every step. Keep it in a float.": before + narrow,
    }
    launched.close("dwte", before + sums, mistakes)


@check("A3.classifier", points=4, difficulty=3, minutes=40)
def classifier(trial: Trial) -> None:
    """Softmax, loss and gradient in one kernel"""
    N, odd = trial.sizes(2, low=4, high=7)
    V = 1040 + 2 * odd + 1  # it ends inside a pack, and whole packs of padding follow
    logits = trial.normal(N, 1072, std=2)
    logits[:, V:] += 4
    _classifier_case(trial, logits, V, threads=64, bf16=False, gradient=False)
    _require_two_passes(trial, _classifier_case(trial, logits, V, threads=64, bf16=False))

    # Most threads have no pack. One row is far above 0, one far below, and one spans both.
    V = 32 + odd
    logits = trial.normal(N + 1, 56, std=2)
    logits[:3, :V] += np.array([[100], [-110], [-100]], np.float32)
    logits[2, V // 2] = 100
    _classifier_case(trial, logits, V, threads=96, bf16=True)
    _classifier_case(trial, trial.normal(3, 264), 264, threads=32, bf16=True)
    # One logit far above the rest, at each place in a pack.
    spikes = trial.normal(8, 16) + 200 * np.eye(8, 16, dtype=np.float32)
    _classifier_case(trial, spikes, 16, threads=32, bf16=True, gradient=False)


def _require_two_passes(trial: Trial, launched: Launched) -> None:
    _require_packs(trial, launched)
    passes = launched.counts[0].load_bytes / launched["logits"].nbytes
    if passes > 2.75:
        trial.fail(
            f"correct, but it reads each row {passes:.0f} times, and may read it twice",
            mistake="The online softmax finds the maximum and the sum in the same pass.",
        )


def _classifier_case(
    trial: Trial, logits: np.ndarray, V: int, threads: int, bf16: bool, gradient: bool = True
) -> Launched:
    logits, (N, Vp) = rounded(logits, bf16), logits.shape
    targets, scale = trial.tokens(N, below=V), float(trial.rng.uniform(0.2, 0.6))
    targets[1:3] = 0, V - 1
    arrays = {"losses": trial.output(N), "logits": trial.updated(logits), "targets": targets}
    causes = {
        "race": "If one of these lines reads the target's logit, its owner may have overwritten "
        "it: read it before a barrier. If not, two threads have taken the same pack.",
        "divergent-barrier": "Every thread must call `block_max` and `block_sum`, even one with "
        "no pack. Keep them out of loops and of `if`s that only some threads enter.",
        "out-of-bounds": "A thread goes past its row. `row` already points at this block's row, "
        "whose columns end just before Vp, and there may be more threads than packs.",
        "unwritten": "One thread of each block stores its row's loss, whether or not `gradient` "
        "is true.",
    }
    launched = kernels.launch(
        trial,
        "classifier",
        N,
        threads,
        arrays | {"V": V, "Vp": Vp, "gradient": gradient, "scale": scale},
        bf16=bf16,
        floats=["losses"],
        causes=causes,
    )
    z = torch.tensor(logits).double()
    one_hot = torch.nn.functional.one_hot(torch.tensor(targets).long(), Vp).double()
    pack = 8 if bf16 else 4
    _judge_losses(launched, z, one_hot, V, scale, threads, pack)
    if gradient:
        _judge_gradient(launched, z, one_hot, V, scale, threads, pack)
    elif not np.array_equal(launched["logits"], logits):
        trial.fail(
            "it changed the logits, although `gradient` was false",
            mistake="Without `gradient`, the kernel stops after the loss.",
        )
    return launched


def _judge_losses(
    launched: Launched,
    z: torch.Tensor,
    one_hot: torch.Tensor,
    V: int,
    scale: float,
    threads: int,
    pack: int,
) -> None:
    if not np.isfinite(launched["losses"]).all():
        launched.trial.fail(
            "losses holds NaN or infinity",
            f"for logits from {z.min():.0f} to {z.max():.0f}, it is {launched['losses']}",
            "An exponential overflowed, or a sum or a probability rounded to 0. Measure every "
            "logit from the true maximum, which may be negative, and take the logarithm of the "
            "sum, not of the target's probability.",
        )
    real, of_target = z[:, :V], (z * one_hot).sum(1)
    largest, losses = real.amax(1), real.logsumexp(1) - of_target
    owner = torch.arange(V) // pack % threads
    shares = [real[:, owner == thread] for thread in owner.unique()]
    own_sums = torch.stack([(s - s.amax(1, keepdim=True)).exp().sum(1) for s in shares]).sum(0)
    mistakes = {
        "The padding was counted in the softmax. `load_logits` hides it.": (
            z.logsumexp(1) - of_target
        ),
        "The threads' sums were added while each was still measured from its own maximum.": (
            largest - of_target + own_sums.log()
        ),
        "The threads never agreed on a maximum: each kept its own.": (
            shares[0].amax(1) - of_target + own_sums.log()
        ),
        "This is the sum of thread 0's packs alone, not of the whole block's.": (
            shares[0].logsumexp(1) - of_target
        ),
        "Each thread took one pack only. The row has more packs than the block has threads.": (
            real[:, : threads * pack].logsumexp(1) - of_target
        ),
        "The sum is measured from the maximum, which has to be added back.": losses - largest,
        "The target's logit was not subtracted.": losses + of_target,
        "This is the log of the target's probability. The loss is minus that.": -losses,
        "`scale` belongs to the gradient only, not to the loss.": scale * losses,
    }
    launched.close("losses", losses, mistakes)


def _judge_gradient(
    launched: Launched,
    z: torch.Tensor,
    one_hot: torch.Tensor,
    V: int,
    scale: float,
    threads: int,
    pack: int,
) -> None:
    column, target = torch.arange(z.shape[1]), one_hot.argmax(1, keepdim=True)
    padding = column >= V
    unmasked = (z - z[:, :V].logsumexp(1, keepdim=True)).exp()
    probs = unmasked.masked_fill(padding, 0)
    expected = scale * (probs - one_hot)
    owner = column // pack % threads
    of_thread, largest = (  # the sum and the maximum of the thread that holds each column
        torch.zeros_like(probs).scatter_reduce(1, owner.expand_as(probs), probs, how)[:, owner]
        for how in ("sum", "amax")
    )
    own_sum = "Each thread divided by its own sum. Use the row's, which `block_sum` returns."
    # These spoil the padding too, for a reason that is not the padding's.
    in_padding = {
        "The logits are as they were: the gradient was never stored.": z,
        "The target is compared with a place in the pack, and should be with a column.": (
            scale * (probs - (column % pack == target).double())
        ),
        "The target is compared with the pack's first column, and should be with each one.": (
            scale * (probs - (column - column % pack == target).double())
        ),
    }
    explained = any(np.allclose(launched["logits"], x, atol=1e-4) for x in in_padding.values())
    if launched["logits"][:, V:].any() and not explained:
        launched.trial.fail(
            "the padding of the logits is not 0 afterwards",
            mistake="The second pass must also go all the way to Vp, and hide the padding as the "
            "first does.",
        )
    mistakes = in_padding | {
        own_sum: scale * (probs / of_thread - one_hot),
        f"{own_sum} Its own is not even measured from the row's maximum.": (
            scale * (probs * largest / probs.amax(1, keepdim=True) / of_thread - one_hot)
        ),
        "The 1 was not subtracted at the target.": scale * probs,
        "`scale` was not applied.": probs - one_hot,
        "`scale` multiplies the target's 1 as well as the probabilities.": scale * probs - one_hot,
        "The sign is reversed: it is the prediction minus what happened.": -expected,
        "The exponentials were not divided by their sum.": (
            scale * (probs / probs.amax(1, keepdim=True) - one_hot)
        ),
    }
    launched.close("logits", expected, mistakes)


@check(
    "A3.classifier_bandwidth",
    points=2,
    exercise="A3.classifier",
    needs=kernels.a_gpu,
    seeded=False,
    seconds=180,
)
def classifier_bandwidth(trial: Trial) -> None:
    """On a GPU, the fused classifier reaches half of a copy's bandwidth"""
    classifier.run(trial)
    # Where the cache cannot hold the rows, the second reading limits it to two thirds.
    advice = (
        "Let neighbouring threads take neighbouring packs, raise the maximum once for each pack, "
        "use `__expf`, and divide once for the row."
    )
    kernels.require_bandwidth(trial, "classifier", "fused", share=0.5, advice=advice)


two_ends_no_warnings = no_warnings("A3.two_ends_no_warnings", points=1)
