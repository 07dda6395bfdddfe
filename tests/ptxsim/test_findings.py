"""Each bug is found at its line, marked BUG; the other side of a race is marked OTHER."""

import numpy as np
import pytest

import ptxsim

HEAD = 'extern "C" __global__ void k(float* out, const float* x, int* flags, int n) {\n'
HEAD += "int t = threadIdx.x, i = blockIdx.x * blockDim.x + t; __shared__ float s[64];\n"
COPY = """asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::
    "r"((unsigned)__cvta_generic_to_shared(s + t)), "l"(x + i) : "memory");""".replace("\n", "")
WAIT = 'asm volatile("cp.async.wait_all;" ::: "memory");'

BUGS = {
    "no bounds guard": ("out-of-bounds", "out", "out[i + 1] = x[i]; // BUG"),
    "before the start": ("out-of-bounds", "x", "out[i] = x[i - 1]; // BUG"),
    "past a shared array": (
        "out-of-bounds",
        "s",
        "s[t + 1] = x[i]; // BUG\n__syncthreads();\nout[i] = s[n % 8 + 1];",
    ),
    "no dynamic shared memory": (
        "out-of-bounds",
        "d",
        "extern __shared__ float d[];\nd[t] = x[i]; // BUG",
    ),
    "a wild pointer": ("out-of-bounds", None, "((float*)(0xdeadbeef000ull * n))[i] = 1; // BUG"),
    "a vector at an odd place": (
        "misaligned",
        "x",
        "float4 v = *(const float4*)(x + 1); // BUG\nout[i] = v.x + v.y + v.z + v.w;",
    ),
    "read after write": ("race", "s", "s[t] = x[i]; // OTHER\nout[i] = s[63 - t]; // BUG"),
    "write after read": (
        "race",
        "s",
        "s[t] = x[i];\n__syncthreads();\nfloat v = s[63 - t]; // OTHER\ns[t] = v; // BUG\n"
        "__syncthreads();\nout[i] = s[n % 64];",
    ),
    "within a warp": ("race", "s", "s[t] = x[i]; // OTHER\nout[i] = s[t ^ 1]; // BUG"),
    "a warp's barrier between warps": (
        "race",
        "s",
        "s[t] = x[i]; // OTHER\n__syncwarp();\nout[i] = s[t ^ 32]; // BUG",
    ),
    "half a warp's barrier": (
        "race",
        "s",
        "s[t] = x[i]; // OTHER\n__syncwarp(t & 16 ? 0xffff0000 : 0xffff);\n"
        "out[i] = s[t ^ 16]; // BUG",
    ),
    "a sum without atomics": ("race", "out", "out[blockIdx.x] += x[i]; // BUG OTHER"),
    "a volatile sum": ("race", "out", "*(volatile float*)out += x[i]; // BUG OTHER"),
    "a volatile count": ("race", "flags", "if (!t) *(volatile int*)flags += 1; // BUG OTHER"),
    "a volatile maximum": (
        "race",
        "out",
        "volatile float* best = out;\nif (x[i] > *best) *best = x[i]; // BUG OTHER",
    ),
    "a reset with no ticket": (
        "race",
        "flags",
        "if (!t) atomicAdd(flags, 1); // OTHER\n__syncthreads();\nif (i == 64) *flags = 0; // BUG",
    ),
    "between blocks": (
        "race",
        "out",
        "out[i] = x[i]; // OTHER\n__syncthreads();\nflags[i] = out[(i + 64) % n]; // BUG",
    ),
    "zeroing beside atomics": (
        "race",
        "flags",
        "if (i == 0) flags[0] = 0; // OTHER\n__syncthreads();\natomicAdd(flags, 1); // BUG",
    ),
    "a copy not waited for": (
        "race",
        "s",
        f"{COPY} // OTHER\n__syncthreads();\nout[i] = s[t]; // BUG",
    ),
    "a barrier in an if": (
        "divergent-barrier",
        None,
        "if (t < 16) {\n__syncthreads(); // BUG\n}\nout[i] = x[i];",
    ),
    "a reduction's barrier in its if": (
        "divergent-barrier",
        None,
        "if (i >= n) return;\ns[t] = x[i];\n__syncthreads();\n"
        "for (int d = 32; d; d /= 2) if (t < d) {\n"
        "s[t] += s[t + d];\n__syncthreads(); // BUG\n}\nif (t == 0) out[i] = s[0];",
    ),
    "a barrier in an uneven loop": (
        "divergent-barrier",
        None,
        "float v = 0;\n#pragma unroll 1\nfor (int j = t; j < n - 28; j += 64) {\nv += x[j];\n"
        "__syncthreads(); // BUG\n}\nout[i] = v;",
    ),
    "a shuffle in an if": (
        "divergent-barrier",
        None,
        "float v = x[i];\nif (t % 32 < 16)\nv += __shfl_down_sync(~0u, v, 8); // BUG\n"
        "__syncthreads();\nout[i] = v;",
    ),
    "half is never written": (
        "uninitialized",
        "s",
        "if (t < 32) s[t] = x[i];\n__syncthreads();\nout[i] = s[63 - t]; // BUG",
    ),
    "a counter never zeroed": (
        "uninitialized",
        "s",
        "atomicAdd(s, x[i]); // BUG\n__syncthreads();\nif (t == 99) out[0] = s[0];",
    ),
    "a flag that nobody sets": ("hang", None, "while (((volatile int*)flags)[0] == 0) {} // BUG"),
    "a step of zero": ("hang", None, "for (int j = 0; j < n; j += n / 999) out[i] += x[j]; // BUG"),
    "a named barrier for more threads": (
        "divergent-barrier",
        None,
        'if (t < 32) asm volatile("bar.sync 1, 64;"); // BUG',
    ),
    "a named barrier for each warp": (
        "race",
        "s",
        's[t] = x[i]; // OTHER\nasm volatile("bar.sync %0, 32;" :: "r"(1 + t / 32) : "memory");\n'
        "out[i] = s[t ^ 32]; // BUG",
    ),
    "an assert": ("assert", None, "assert(i < n - 1); // BUG"),
}

# The body, and what `out` must then hold.
CORRECT = {
    "leaving before a barrier": (
        "if (t >= 40) return;\ns[t] = x[i];\n__syncthreads();\nout[i] = s[39 - t];",
        lambda x: np.hstack([x[:, 39::-1], np.zeros((2, 24))]),
    ),
    "leaving a reduction": (
        "s[t] = x[i];\n__syncthreads();\nfor (int d = 32; d; d /= 2) {\nif (t >= d) return;\n"
        "s[t] += s[t + d];\n__syncthreads();\n}\nout[i] = s[0];",
        lambda x: x.sum(1, keepdims=True) * (np.arange(64) == 0),
    ),
    "storing and leaving": (
        "if (t >= 40) { out[i] = 7; return; }\ns[t] = x[i];\n__syncthreads();\nout[i] = s[39 - t];",
        lambda x: np.hstack([x[:, 39::-1], np.full((2, 24), 7)]),
    ),
    "__syncwarp": (
        "s[t] = x[i];\n__syncwarp();\nout[i] = s[t ^ 1];",
        lambda x: x[:, np.arange(64) ^ 1],
    ),
    "__syncwarp in both branches": (
        "if (t & 1) { s[t] = x[i]; __syncwarp(); out[i] = s[t - 1]; }\n"
        "else { s[t] = x[i]; __syncwarp(); flags[i] = 1; out[i] = s[t + 1]; }",
        lambda x: x[:, np.arange(64) ^ 1],
    ),
    "half a warp's barrier": (
        "s[t] = x[i];\n__syncwarp(t & 16 ? 0xffff0000 : 0xffff);\nout[i] = s[t ^ 8];",
        lambda x: x[:, np.arange(64) ^ 8],
    ),
    "everyone writes the same": ("out[0] = x[5];", lambda x: x[0, 5] * (np.arange(128) == 0)),
    "atomics": ("atomicAdd(out + t, x[i]);", lambda x: [x.sum(0), np.zeros(64)]),
    "a compare-and-swap loop": (
        "int *p = (int*)out, old = *p, seen;\ndo { seen = old;\n"
        "old = atomicCAS(p, seen, __float_as_int(__int_as_float(seen) + x[i]));\n"
        "} while (old != seen);",
        lambda x: x.sum() * (np.arange(128) == 0),
    ),
    "a lock": (
        "while (atomicCAS(flags, 0, 1)) {}\n__threadfence();\nout[0] += x[i];\n__threadfence();\n"
        "atomicExch(flags, 0);",
        lambda x: x.sum() * (np.arange(128) == 0),
    ),
    "the last block finishes": (
        "__shared__ bool last;\nout[i] = x[i];\n__threadfence();\n__syncthreads();\n"
        "if (t == 0) last = atomicAdd(flags, 1) == 1;\n__syncthreads();\n"
        "if (last) out[t] += out[t + 64];",
        lambda x: [x.sum(0), x[1]],
    ),
    "the last block resets the tickets": (
        "if (t) return;\nout[i] = x[i];\n__threadfence();\n"
        "if (atomicAdd(flags, 1) == 1) { __threadfence(); out[0] += out[64]; *flags = 0; }",
        lambda x: np.outer([x[:, 0].sum(), x[1, 0]], np.arange(64) == 0),
    ),
    "turns by a volatile flag": (
        "if (t) return;\nvolatile int* turn = flags;\nint seen;\n"
        "while ((seen = *turn) != blockIdx.x) {}\n__threadfence();\n"
        "*(volatile float*)out += x[i];\n__threadfence();\n*turn = seen + 1;",
        lambda x: x[:, 0].sum() * (np.arange(128) == 0),
    ),
    "a volatile flag that many raise": (
        "volatile float* found = out;\nif (*found == 0 && x[i] > 50) *found = 1;",
        lambda x: 1.0 * (np.arange(128) == 0),
    ),
    "a copy waited for": (f"{COPY}\n{WAIT}\n__syncthreads();\nout[i] = s[63 - t];", np.fliplr),
    "bytes side by side": (
        "char* c = (char*)s;\nc[t] = x[i];\n__syncthreads();\nout[i] = c[63 - t];",
        np.fliplr,
    ),
}

both_compilers = pytest.mark.parametrize(
    "compiler", [None, pytest.param("clang", marks=pytest.mark.sample(3))]
)


def launch(body, compiler=None, **settings):
    source = HEAD + body + "\n}"
    out, x = np.zeros(128, np.float32), np.arange(1, 129, dtype=np.float32) % 101
    kernel = ptxsim.Kernel(source, "k", compiler=compiler, **settings)
    report = kernel((2,), (64,), (out, x, np.zeros(128, np.int32), np.int32(128)))

    def marked(word):
        return next((n for n, line in enumerate(source.split("\n"), 1) if word in line), None)

    return report, marked, out, x.reshape(2, 64)


@both_compilers
@pytest.mark.parametrize("name", BUGS)
def test_a_bug_is_found_at_its_line(name, compiler):
    kind, buffer, body = BUGS[name]
    report, marked, *_ = launch(body, compiler, patience=0.05)
    finding = report.findings[0]
    assert (finding.kind, finding.line, finding.buffer) == (kind, marked("BUG"), buffer), report
    if kind == "race":
        assert finding.other_line == marked("OTHER")
        assert {finding.kind for finding in report.findings} == {"race"}


@both_compilers
@pytest.mark.parametrize("name", CORRECT)
def test_a_correct_kernel_gets_no_finding(name, compiler):
    body, expected = CORRECT[name]
    report, _, out, x = launch(body, compiler)
    assert report.findings == [], report
    assert out.tolist() == np.ravel(expected(x)).tolist()


def test_a_finding_names_the_thread_and_the_element():
    (finding,) = launch(BUGS["no bounds guard"][2])[0].findings
    assert (finding.thread, finding.block) == ((63, 0, 0), (1, 0, 0))
    assert "thread 63 of block 1 writes 4 bytes at out[128]" in finding.message


def test_a_race_is_found_between_blocks_that_run_in_different_batches():
    source = "__global__ void k(int* out) { if (!threadIdx.x) out[blockIdx.x % 99] = blockIdx.x; }"
    (finding,) = ptxsim.Kernel(source, "k")((100,), (256,), (np.zeros(99, np.int32),)).findings
    assert (finding.kind, finding.block) == ("race", (99, 0, 0))


@both_compilers
@pytest.mark.parametrize(
    "body",
    [
        "float e = expf(x[i]); // BUG\ns[t] = e;\n__syncthreads();\nout[i] = s[63 - t] / e;",
        "float a = logf(x[i] + 1);\nfloat b = sqrtf(a - 3); // BUG\nout[i] = a + b;",
        "float v = 1 / x[i]; // BUG\nout[i] = 2 * __shfl_xor_sync(~0u, v, 1);",
    ],
)
def test_a_nan_is_traced_to_the_line_that_made_it(body, compiler):
    report, marked, *_ = launch(body, compiler, trace_nan=True)
    assert [(f.kind, f.line) for f in report.findings] == [("non-finite", marked("BUG"))]
    assert launch(body, compiler)[0].findings == []


@both_compilers
def test_an_infinity_that_never_reaches_the_output_is_not_reported(compiler):
    body = "float score = t < 9 ? x[i] : -INFINITY;\nout[i] = expf(score - 100) + logf(x[i] + 1);"
    assert launch(body, compiler, trace_nan=True)[0].findings == []
