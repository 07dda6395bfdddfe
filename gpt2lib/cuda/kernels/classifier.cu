// Built from the notebook A3/07_two_ends. Change it there, not here.
#include "load_logits.cuh"
#include "online_softmax.cuh"
#include "block_sum.cuh"
#include "block_max.cuh"

// Softmax, cross-entropy and its gradient. Block n takes row n, with any number of whole warps,
// and reads it in packs, at most twice.
//   losses:  (N,), written
//   logits:  (N, Vp), Vp a multiple of PACK. If `gradient`, each row becomes
//            scale * (softmax - one-hot), with zeros in the padding; if not, it is left alone
//   targets: (N,)
extern "C" __global__ void __launch_bounds__(1024) classifier(
    float* losses, real* logits, const int* targets, int V, int Vp, bool gradient, float scale) {
    real* row = logits + (size_t)blockIdx.x * Vp;
    int target = targets[blockIdx.x];
    float of_target = float(row[target]);
    Softmax softmax;
    for (int c = threadIdx.x * PACK; c < Vp; c += blockDim.x * PACK) {
        Pack pack = load_logits(row, c, V);
        float largest = pack[0];
        for (int k = 1; k < PACK; k++) largest = fmaxf(largest, pack[k]);
        raise_max(softmax, largest);  // once for each pack, since it costs an exponential
        for (int k = 0; k < PACK; k++) add_score(softmax, pack[k]);
    }
    raise_max(softmax, block_max(softmax.max));
    float sum = block_sum(softmax.sum);
    if (threadIdx.x == 0) losses[blockIdx.x] = softmax.max - of_target + logf(sum);
    if (!gradient) return;

    float share = scale / sum;
    for (int c = threadIdx.x * PACK; c < Vp; c += blockDim.x * PACK) {
        Pack pack = load_logits(row, c, V);
        for (int k = 0; k < PACK; k++) {
            pack[k] = __expf(pack[k] - softmax.max) * share - (c + k == target ? scale : 0.0f);
        }
        store_pack(row + c, pack);
    }
}
