// Built from the notebook A3/05_attention. Change it there, not here.
// What a softmax needs to know of the scores that it has seen so far.
struct Softmax {
    float max = -FLT_MAX;  // at least as large as any of them
    float sum = 0.0f;      // of exp(score - max)
};

// Raise s.max to `score` if that is larger, and restate s.sum to match.
// Returns the factor by which every earlier weight shrank: 1 if the maximum stayed.
__device__ float raise_max(Softmax& s, float score) {
    float raised = fmaxf(s.max, score);
    float shrink = __expf(s.max - raised);
    s.max = raised;
    s.sum *= shrink;
    return shrink;
}

// Count a score that is at most s.max. Returns its weight, not yet divided by the sum.
__device__ float add_score(Softmax& s, float score) {
    float weight = __expf(score - s.max);
    s.sum += weight;
    return weight;
}
