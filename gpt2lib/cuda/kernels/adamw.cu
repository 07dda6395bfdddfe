// Built from the notebook A3/08_optimiser. Change it there, not here.
#include "round_weight.cuh"

// One AdamW step, one parameter for each thread. The grid may have more threads than n.
//   weight:       (n,), written: round_weight of the new master. In fp32 it is `master` itself
//   master, m, v: (n,), updated
//   grad:         (n,); the gradient to use is grad * grad_scale
//   offset:       the place in the whole model of element 0
//   correction1, correction2: 1 - beta1^step and 1 - beta2^step
extern "C" __global__ void adamw(
    real* weight, float* master, float* m, float* v, const float* grad, size_t n, size_t offset,
    float lr, float beta1, float beta2, float eps, float weight_decay, float correction1,
    float correction2, float grad_scale, unsigned seed) {
    size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float g = grad[i] * grad_scale, p = master[i];
    float mean = beta1 * m[i] + (1.0f - beta1) * g;
    float square = beta2 * v[i] + (1.0f - beta2) * g * g;
    p -= lr * (mean / correction1 / (sqrtf(square / correction2) + eps) + weight_decay * p);
    m[i] = mean;
    v[i] = square;
    master[i] = p;
    weight[i] = round_weight(p, offset + i, seed);
}
