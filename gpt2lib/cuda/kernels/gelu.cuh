// Built from the notebook A3/01_first_kernel. Change it there, not here.
constexpr float GELU_SCALE = 0.7978845608f;  // sqrt(2 / pi)
constexpr float GELU_CUBIC = 0.044715f;

// GPT-2's GELU of one number, with no doubles. It is finite for every x from -100 to 100.
__device__ float gelu(float x) {
    float u = GELU_SCALE * (x + GELU_CUBIC * x * x * x);
    return __fdividef(x, 1.0f + __expf(-2.0f * u));  // (1 + tanh u) / 2 is the sigmoid of 2u
}

// The derivative of gelu at x, finite over the same range.
__device__ float gelu_slope(float x) {
    float u = GELU_SCALE * (x + GELU_CUBIC * x * x * x);
    float du = GELU_SCALE * (1.0f + 3.0f * GELU_CUBIC * x * x);
    float gate = __fdividef(1.0f, 1.0f + __expf(-2.0f * u));
    return gate + x * gate * (1.0f - gate) * 2.0f * du;
}
