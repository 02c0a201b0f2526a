#version 450
// An expert's place is the number of experts that beat it.
#include "common.glsl"
PARAMETERS(RouteParameters);

READS(0, float, logits);
WRITES(0, float, routes);

shared uint ranks[kMostExperts];
shared float chosen[kMostExperts];

void main() {
  const uint first = gl_WorkGroupID.x * p.experts;
  const uint result = gl_WorkGroupID.x * 2 * p.choices;
  for (uint expert = THREAD; expert < p.experts; expert += kThreads)
    ranks[expert] = rank_of(logits[first + expert]);
  barrier();
  for (uint expert = THREAD; expert < p.experts; expert += kThreads) {
    const uint own = ranks[expert];
    uint place = 0;
    for (uint other = 0; other < p.experts; ++other)
      place += uint(ranks[other] > own || (ranks[other] == own && other < expert));
    if (place >= p.choices) continue;
    routes[result + place] = expert;
    chosen[place] = logits[first + expert];
  }
  barrier();
  float total = 0;
  for (uint i = THREAD; i < (p.renormalize != 0 ? p.choices : p.experts); i += kThreads)
    total += exp((p.renormalize != 0 ? chosen[i] : logits[first + i]) - chosen[0]);
  total = workgroup_sum(total);
  for (uint place = THREAD; place < p.choices; place += kThreads)
    routes[result + p.choices + place] = exp(chosen[place] - chosen[0]) / total;
}
