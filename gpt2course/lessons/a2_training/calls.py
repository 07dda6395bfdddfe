"""Finding the slip in a backward pass from the calls that it made.

Only an answer whose gradients are wrong is read in this way: any route to the right ones passes.
"""

from collections.abc import Sequence

from gpt2course.lessons.a2_training.probes import Call

ARGUMENTS = {
    "encoder_backward": ("dwte", "dwpe", "dout", "tokens"),
    "layernorm_backward": ("dx", "dweight", "dbias", "dout", "mean", "rstd", "x", "weight"),
    "matmul_backward": ("dx", "dweight", "dbias", "dout", "x", "weight"),
    "attention_backward": ("dqkv", "dout", "att", "qkv"),
    "gelu_backward": ("dx", "dout", "x"),
    "residual_backward": ("da", "db", "dout"),
}

# An operation, and those of its arguments that the forward pass fixes. The last identifies it.
Step = tuple[str, dict[str, str]]


def _layernorm(name: str, index: str, stream: int) -> Step:
    return "layernorm_backward", {
        "dweight": f'grads["{name}w"]{index}',
        "dbias": f'grads["{name}b"]{index}',
        "mean": f'acts["{name}_mean"]{index}',
        "rstd": f'acts["{name}_rstd"]{index}',
        "x": f'acts["stream"][{stream}]',
        "weight": f'params["{name}w"]{index}',
    }


def _matmul(name: str, index: str, x: str) -> Step:
    return "matmul_backward", {
        "dweight": f'grads["{name}w"]{index}',
        "dbias": f'grads["{name}b"]{index}',
        "x": f'acts["{x}"]{index}',
        "weight": f'params["{name}w"]{index}',
    }


def _steps(L: int) -> list[Step]:
    classifier = {"dweight": 'grads["wte"]', "x": 'acts["lnf"]', "weight": 'params["wte"]'}
    steps = [("matmul_backward", classifier), _layernorm("lnf", "", 2 * L)]
    for layer in reversed(range(L)):
        i = f"[{layer}]"
        steps += [
            _matmul("fcproj", i, "fch_gelu"),
            ("gelu_backward", {"x": f'acts["fch"]{i}'}),
            _matmul("fc", i, "ln2"),
            _layernorm("ln2", i, 2 * layer + 1),
            _matmul("attproj", i, "atty"),
            ("attention_backward", {"att": f'acts["att"]{i}', "qkv": f'acts["qkv"]{i}'}),
            _matmul("qkv", i, "ln1"),
            _layernorm("ln1", i, 2 * layer),
        ]
    return [*steps, ("encoder_backward", {"dwte": 'grads["wte"]', "dwpe": 'grads["wpe"]'})]


def _named(call: Call) -> dict[str, str]:
    op, values = call
    return dict(zip(ARGUMENTS.get(op, ()), (name for name, _ in values), strict=False))


def _is_step(call: Call, step: Step) -> bool:
    op, fixed = step
    key = list(fixed)[-1]
    return call[0] == op and _named(call).get(key) == fixed[key]


def _wrong_argument(call: Call, steps: Sequence[Step]) -> str:
    op, given = call[0], _named(call)
    if op == "gelu_backward" and given["x"].startswith('acts["fch_gelu"]'):
        return "`gelu_backward` was given GELU's output as `x`. Its slope depends on its input."
    if op == "residual_backward" and given["da"] == 'dacts["branch"]':
        return "`residual_backward` takes the stream's gradient first, and the branch's second."
    fixed = next((step[1] for step in steps if _is_step(call, step)), {})
    for argument, name in fixed.items():
        if given[argument] not in (name, "…"):
            rule = (
                "Each parameter's gradient goes to its own place in `grads`."
                if name.startswith("grads")
                else "It needs the very array that the matching forward call used."
            )
            where = f"`{op}` for `{list(fixed.values())[-1]}`"
            return f"{where} was given `{given[argument]}` as `{argument}`. {rule}"
    return ""


def _read_too_soon(call: Call) -> str:
    op, values = call
    for argument, (name, held_nan) in zip(ARGUMENTS.get(op, ()), values, strict=False):
        accumulates = (op, argument) in (("layernorm_backward", "dx"), ("residual_backward", "da"))
        if held_nan and accumulates and name.startswith('dacts["stream"]'):
            return (
                f"`{op}` adds to `{name}`, which was never cleared and still holds rubbish. "
                "Assign zeros into the array itself: multiplying NaN by 0 leaves NaN."
            )
        if held_nan and argument == "dout":
            return f"`{op}` reads `{name}` as `dout` before anything has written it."
    return ""


def slip_in(calls: Sequence[Call], L: int) -> str:
    """A sentence on the first call that is wrong or missing, or "" if none shows."""
    steps = _steps(L)
    for call in calls:
        if sentence := _wrong_argument(call, steps) or _read_too_soon(call):
            return sentence
    made = [i for call in calls for i, step in enumerate(steps) if _is_step(call, step)]
    for i, (op, fixed) in enumerate(steps):
        if i not in made:
            return f"`{op}` is never called for `{list(fixed.values())[-1]}`."
    if made != sorted(made):
        return "The calls are out of order. The last block, and its last operation, come first."
    return ""


def leading_to(calls: Sequence[Call], gradient: str) -> str:
    """The few calls up to the one that wrote this gradient, as text."""
    for end, (_, values) in enumerate(calls, 1):
        if any(name == gradient for name, _ in values):
            shown = calls[max(end - 3, 0) : end]
            lines = [f"  {op}({', '.join(name for name, _ in given)})" for op, given in shown]
            return "\n".join(["Your calls that led to it:", *lines])
    return ""
