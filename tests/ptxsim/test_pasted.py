"""Code as people find it: with host code and its headers, and with structs that hold pointers."""

import numpy as np
import pytest

import ptxsim
from ptxsim.compiler.outline import device_code

KERNEL = "__global__ void k(float* out) { out[threadIdx.x] = helper(SCALE); }"
DEVICE = [
    "#define SCALE (2 * FACTOR)",
    "#define LAUNCHER(name) void name() { k<<<1, 1>>>(0); }",
    "enum { FACTOR = 3 };",
    "typedef struct { float x; } Boxed;",
    "template <class T = float> constexpr T helper(T x) { return Boxed{float(x)}.x; }",
    KERNEL,
]
HOST = [
    "int side = 8, area = side * side;",
    "static std::mt19937 engine(42);",
    'const char* names[] = {"}", "// {"};',
    "using std::vector;",
    "float x = rand();",
    "LAUNCHER(run)",
    "class Timer : public Base { void stop() { if (on) { cudaEventRecord(e); } } };",
    "void out(float* x);",
    "template <int N = 4> void k(std::vector<float> x) { k<<<1, N>>>(x.data()); }",
    "__host__ float helper(double x, int n) { return std::accumulate(x, n); }",
    "std::ostream& operator<<(std::ostream& to, Boxed b) { return to << b.x; }",
    'PYBIND11_MODULE(NAME, m) { m.def("k", &run); }',
    "int main() { char c = '{'; /* } */ return 0; }",
]


@pytest.mark.parametrize("host", HOST)
def test_host_code_is_left_out_and_every_line_keeps_its_number(host):
    source = "\n".join([*DEVICE[:2], host, *DEVICE[2:], 'extern "C" {', host, "}"])
    kept = [line.strip() for line in device_code(source).split("\n")]
    assert kept == [*DEVICE[:2], "", *DEVICE[2:], 'extern "C" {', "", "}"]


def test_an_error_in_a_whole_programs_kernel_is_the_one_that_is_told():
    source = f"#include <iostream>\n{KERNEL}\n{HOST[0]}\nint main() {{ k<<<1, 1>>>(0); }}"
    with pytest.raises(ptxsim.CompileError, match="SCALE") as error:
        ptxsim.Kernel(source, "k")
    assert {diagnostic.line for diagnostic in error.value.diagnostics} == {2}


@pytest.mark.parametrize("compiler", [None, "clang"])
def test_the_maths_of_cpp_and_a_structs_device_methods_stay(compiler):
    source = """#include <cmath>
    #define BOTH __host__ __device__
    class Root {
        int of;
        void show() { std::cout << of; }
      public:
        __host__ Root() { of = rand(); }
        BOTH Root(int of) : of(of) {}
        BOTH float value() const { return std::sqrt(of) + pow(2, of) + std::pow(0.5f, 1.0); }
    };
    __global__ void k(float* out, int n) { *out = Root(n).value(); }"""
    out = np.zeros(1, np.float32)
    assert not ptxsim.Kernel(source, "k", compiler=compiler)((1,), (1,), (out, 4)).findings
    assert out[0] == 2 + 16 + 0.5


def test_a_struct_may_point_into_an_argument_and_keeps_its_bounds():
    source = """struct Row { int length; float* data; };
    __global__ void k(Row row, float* all) {
        if (threadIdx.x < row.length) row.data[threadIdx.x] = 1;
    }"""
    kernel, x = ptxsim.Kernel(source, "k"), np.zeros(6, np.float32)
    row_type = np.dtype([("length", "i4"), ("data", "u8")], align=True)
    assert not kernel((1,), (8,), (np.array((3, x[2:].ctypes.data), row_type)[()], x)).findings
    assert x.tolist() == [0, 0, 1, 1, 1, 0]
    report = kernel((1,), (8,), (np.array((5, x[2:].ctypes.data), row_type)[()], x))
    assert "all[6]" in report.findings[0].message
