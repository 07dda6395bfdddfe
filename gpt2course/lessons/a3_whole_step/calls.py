"""Finding the slip in a block's forward or backward pass from the calls that it made.

Only an answer whose numbers are wrong is read in this way: any route to the right ones passes.
"""

from collections.abc import Sequence

from gpt2course.lessons.a3_whole_step.probes import Call

# An operation and its arguments. Two calls of one operation differ in their `weight`.
Step = tuple[str, dict[str, str]]


def _step(op: str, **arguments: str) -> Step:
    """Each argument is given as "a.ln1" for `a["ln1"]`."""
    return op, {key: f'{name[0]}["{name[2:]}"]' for key, name in arguments.items()}


def _linear(layer: str, out: str, x: str) -> Step:
    return _step("matmul_forward", out=out, x=x, weight=f"p.{layer}w", bias=f"p.{layer}b")


def _fused(ln: str, total: str, x: str) -> Step:
    written = {"total": total, "out": f"a.{ln}", "mean": f"a.{ln}_mean", "rstd": f"a.{ln}_rstd"}
    read = {"x": x, "branch": "a.branch", "weight": f"p.{ln}w", "bias": f"p.{ln}b"}
    return _step("residual_layernorm_forward", **written, **read)


def _parameters(layer: str) -> dict[str, str]:
    return {"dweight": f"g.{layer}w", "dbias": f"g.{layer}b", "weight": f"p.{layer}w"}


def _linear_back(layer: str, dx: str, dout: str, x: str) -> Step:
    return _step("matmul_backward", dx=dx, dout=dout, x=x, **_parameters(layer))


def _norm_back(ln: str, x: str) -> Step:
    saved = {"mean": f"a.{ln}_mean", "rstd": f"a.{ln}_rstd", "x": x}
    return _step("layernorm_backward", dx="d.stream", dout="d.ln", **saved, **_parameters(ln))


FORWARD = [
    _linear("qkv", "a.qkv", "a.ln1"),
    _step("attention_forward", out="a.atty", lse="a.lse", qkv="a.qkv"),
    _linear("attproj", "a.branch", "a.atty"),
    _fused("ln2", "a.middle", "a.x"),
    _linear("fc", "a.fch", "a.ln2"),
    _step("gelu_forward", out="a.fch_gelu", x="a.fch"),
    _linear("fcproj", "a.branch", "a.fch_gelu"),
    _fused("next_ln", "a.out", "a.middle"),
]
BACKWARD = [
    _linear_back("fcproj", "d.fch", "d.stream", "a.fch_gelu"),
    _step("gelu_backward", dx="d.fch", dout="d.fch", x="a.fch"),
    _linear_back("fc", "d.ln", "d.fch", "a.ln2"),
    _norm_back("ln2", "a.middle"),
    _linear_back("attproj", "d.atty", "d.stream", "a.atty"),
    _step("attention_backward", dqkv="d.qkv", dout="d.atty", out="a.atty", lse="a.lse"),
    _linear_back("qkv", "d.ln", "d.qkv", "a.ln1"),
    _norm_back("ln1", "a.x"),
]

_ONE_ARRAY = {'a["branch"]', 'd["ln"]', 'd["atty"]'}
# By operation and argument: what to remember when that argument is the wrong array.
_RULES = {
    ("matmul_forward", "x"): "Each branch starts from the layer norm of the stream, and each "
    "later operation reads the one before it.",
    ("matmul_forward", "bias"): "All four of a block's products have a bias.",
    ("residual_layernorm_forward", "total"): "The sum comes first, and its layer norm second.",
    ("residual_layernorm_forward", "x"): "A branch is added to the stream's latest state, as it "
    "was before any layer norm.",
    ("gelu_forward", "out"): "GELU may not run in place here: the backward pass needs its input.",
    ("gelu_backward", "x"): "GELU's slope depends on its input, not on its output.",
    ("matmul_backward", "dx"): "A product overwrites its `dx`, and the stream's gradient must "
    "survive. Look at where the figure puts this one.",
    ("matmul_backward", "x"): "`x` is the very array that the forward product read.",
    ("matmul_backward", "dbias"): "All four of a block's products have a bias.",
    ("layernorm_backward", "dx"): "This is where a branch's gradient rejoins the stream's: the "
    "operation adds to its `dx`.",
    ("layernorm_backward", "x"): "`x` is the state of the stream that this layer norm read.",
    ("attention_backward", "out"): "`out` is the forward pass's output, not a gradient.",
}


def shown(call: Call) -> str:
    return f"{call[0]}({', '.join(call[1].values())})"


def _is_step(call: Call, step: Step) -> bool:
    return call[0] == step[0] and call[1].get("weight") == step[1].get("weight")


def _title(step: Step) -> str:
    op, arguments = step
    return f"`{op}` for `{arguments['weight']}`" if "weight" in arguments else f"`{op}`"


def _wrong_argument(call: Call, step: Step) -> str:
    op, given, _ = call
    if op == "residual_layernorm_forward" and given["x"] == 'a["branch"]':  # a sum has no order
        given = given | {"x": given["branch"], "branch": given["x"]}
    for argument, name in step[1].items():
        if given[argument] not in (name, "…") and not {given[argument], name} <= _ONE_ARRAY:
            rule = _RULES.get((op, argument), "Compare the call with the table of operations.")
            return f"{_title(step)} was given `{given[argument]}` as `{argument}`. {rule}"
    return ""


def slip_in(calls: Sequence[Call], steps: Sequence[Step]) -> str:
    """A sentence on the first call that is wrong or missing, or "" if none shows."""
    made: list[int] = []
    for call in calls:
        if call[1].get("out") == 'a["next_ln"]' and call[1].get("weight") != 'p["next_lnw"]':
            return "A block ends with the layer norm that comes after it, and its parameters."
        for i, step in enumerate(steps):
            if not _is_step(call, step):
                continue
            if i in made:
                return f"{_title(step)} is called twice. Each call needs its own parameters."
            made.append(i)
            if sentence := _wrong_argument(call, step):
                return sentence
    for i, step in enumerate(steps):
        if i not in made:
            return f"{_title(step)} is never called."
    if made != sorted(made):
        return "The calls are out of order: one reads a buffer before another has filled it."
    return ""
