PARAMETERS(AttentionParameters);

const float kLowest = -3e38;

// What the weighted values are multiplied by, given the largest score and the weights' sum.
float softmax_factor(uint head, float top, float total) {
  return 1 / (total + (exists(p.sinks) ? exp2(Floats(p.sinks).at[head] * 1.44269504 - top) : 0));
}
