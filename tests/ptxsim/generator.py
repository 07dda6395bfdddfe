"""Small seeded kernels that are right, each with a twin that has one bug.

A kernel is a few stages. Each stage changes every thread's `v` by way of memory, in a manner that
invites the compiler to read what the source does not. `{right|wrong}` marks where a twin differs.
"""

import random
import re
from dataclasses import dataclass

import numpy as np

THREADS = 64
HEAD = """#define LEAVE_IF(c) if (c) return
#define STORE_AND_LEAVE(to, value) { to = value; return; }
struct __align__(16) Quad { float a, b, c, d; };
struct __align__(4) Bytes { unsigned char a, b, c, d; };
struct Padded { float value; char tag; };
struct Wide { char tag; double value; };
__global__ void k(float* out, const float* x, void* spare, int n) {
int t = threadIdx.x;
float v = x[t];
"""
T = np.arange(THREADS)


def guarded_slots(rng, n):
    slots = rng.choice([8, 16, 32])
    add = rng.choice(["if (GUARD) v += S[w];", "v += GUARD ? S[w] : 0.0f;"])
    code = f"""__shared__ float S[{slots}];
        if (t < n) S[t] = v;
        __syncthreads();
        for (int w = 0; w < {slots}; w++) {add.replace("GUARD", "w {<|<=} n")}"""
    return code, "uninitialized", lambda v: v + v[:n].sum()


def guarded_maximum(rng, n):
    code = """__shared__ float S[8];
        if (t < n) S[t] = v;
        __syncthreads();
        for (int w = 0; w < 8; w++) if (w {<|<=} n && S[w] > v) v = S[w];"""
    return code, "uninitialized", lambda v: np.maximum(v, v[:n].max())


def carry(rng, n):
    code = f"""__shared__ float S;
        #pragma unroll {rng.choice([1, 2])}
        for (int round = 0; round < n; round++) {{
            if (round {{>|>=}} 0) v += S;
            __syncthreads();
            if (t == 5) S = x[round];
            __syncthreads();
        }}"""
    return code, "uninitialized", lambda v: v + inputs()[: n - 1].sum()


def note_for_one_warp(rng, n):
    writer = rng.randrange(32)
    code = f"""__shared__ float S;
        if (t == {writer}) S = v + 1;
        __syncwarp();
        v = t < {{32|40}} ? S : v;"""
    return code, "race", lambda v: np.where(T < 32, v[writer] + 1, v)


def note_rewritten(rng, n):
    code = """__shared__ float S;
        if (t == 0) S = v;
        __syncthreads();
        v += t < {32|33} ? S : 1.0f;
        __syncwarp();
        if (t == 0) S = v;
        __syncthreads();
        v += S;"""
    return code, "race", lambda v: v + np.where(T < 32, v[0], 1) + 2 * v[0]


def unused_field(rng, n):
    type, fields = rng.choice(["Quad", "Bytes"]), rng.sample("abcd", 4)
    fill = " ".join(f"S[t].{field} = t + {i};" for i, field in enumerate(fields[:3]))
    code = f"""__shared__ {type} S[64];
        {fill}
        __syncthreads();
        {type} q = S[63 - t];
        v += q.{fields[0]} + q.{fields[1]} + q.{{{fields[2]}|{fields[3]}}};"""
    return code, "uninitialized", lambda v: v + 3 * (63 - T) + 3


def field_in_other_hands(rng, n):
    mine, *fields = rng.sample("abcd", 4)
    code = f"""__shared__ Quad S[64];
        S[t] = Quad{{v, v, v, v}};
        __syncthreads();
        S[t].{mine} = t;
        const Quad& q = S[63 - t];
        v += q.{fields[0]} + q.{fields[1]} + q.{{{fields[2]}|{mine}}};
        __syncthreads();
        v += S[t ^ n].{mine};"""
    return code, "race", lambda v: v + 3 * v[::-1] + (T ^ n)


def padding(rng, n):
    type = rng.choice(["Padded", "Wide"])
    code = f"""__shared__ {type} S[64];
        if (t {{<|< n +}} {{64|0}}) {{ S[t].value = v; S[t].tag = t; }}
        __syncthreads();
        (({type}*)((char*)spare + 1024 * STAGE))[t] = S[63 - t];"""
    return code, "uninitialized", lambda v: v


def neighbour(rng, n):
    d = rng.choice([1, 2, 7])
    code = f"""__shared__ float S[64];
        S[t] = v;
        __syncthreads();
        v += t {{>=|+ 1 >=}} {d} ? S[t - {d}] : 0.0f;"""
    return code, "out-of-bounds", lambda v: v + np.r_[np.zeros(d), v[:-d]]


def tree(rng, n):
    code = f"""__shared__ {rng.choice(["", "volatile"])} float S[64];
        S[t] = v;
        __syncthreads();
        for (int d = 32; d > 0; d /= 2) {{
            if (t < d) S[t] += S[t + d];
            {{__syncthreads();|}}
        }}
        v = S[0] - v;"""
    return code, "race", lambda v: v.sum() - v


def total(rng, n):
    code = """float* sum = (float*)((char*)spare + 1024 * STAGE);
        {atomicAdd(sum, 1.0f)|*(volatile float*)sum += 1.0f};
        __syncthreads();
        v += *sum;"""
    return code, "race", lambda v: v + THREADS


STAGES = [
    *(guarded_slots, guarded_maximum, carry, note_for_one_warp, note_rewritten, unused_field),
    *(field_in_other_hands, padding, neighbour, tree, total),
]
# How threads 48 and up skip the last barrier, and what they leave in `out`.
ENDINGS = [("", None), ("LEAVE_IF(t >= 48);", 0), ("if (t >= 48) STORE_AND_LEAVE(out[t], 7)", 7)]


def inputs():
    return (T * 7 % 11).astype(np.float32)


@dataclass(frozen=True)
class Pair:
    right: str
    twin: str
    kind: str  # of the twin's bug
    n: int
    expected: np.ndarray


def generate(seed):
    """Seeds take turns over which stage holds the twin's bug."""
    rng = random.Random(seed)
    n, planted = rng.randrange(2, 7), STAGES[seed % len(STAGES)]
    stages = [planted, *rng.sample([stage for stage in STAGES if stage is not planted], 2)]
    rng.shuffle(stages)
    right, twin, v = HEAD, HEAD, inputs().astype(np.float64)
    for i, stage in enumerate(stages):
        code, kind, model = stage(rng, n)
        code = "{\n" + re.sub(r"\bS\b", f"s{i}", code).replace("STAGE", str(i)) + "\n}\n"
        choice = re.compile(r"\{([^{}|]*)\|([^{}|]*)\}")
        right += choice.sub(r"\1", code)
        twin += choice.sub(r"\2" if stage is planted else r"\1", code)
        v = model(v)
        if stage is planted:
            bug = kind
    leaving, left = rng.choice(ENDINGS)
    tail = f"((float*)spare)[768 + t] = v;\n{leaving}\n\n__syncthreads();\nout[t] = v;\n}}"
    return Pair(right + tail, twin + tail, bug, n, np.where(T < 48, v, v if left is None else left))
