#version 450
// Sorts the choices by expert. Writes an expert, a first member and a count for each tile, and then
// the members. Their order within an expert changes no result.
#include "common.glsl"
PARAMETERS(GroupParameters);

READS(0, float, routes);
WRITES(0, uint, groups);

shared uint counts[kMostExperts];
shared uint next_member[kMostExperts];

uint expert_of(uint choice) {
  return min(uint(routes[choice / p.choices * 2 * p.choices + choice % p.choices]), p.experts - 1);
}

void main() {
  for (uint expert = THREAD; expert < p.experts; expert += kThreads) counts[expert] = 0;
  barrier();
  for (uint choice = THREAD; choice < p.rows; choice += kThreads)
    atomicAdd(counts[expert_of(choice)], 1);
  barrier();
  for (uint expert = THREAD; expert < p.experts; expert += kThreads) {
    uint member = 3 * p.tiles;
    uint tile = 0;
    for (uint earlier = 0; earlier < expert; ++earlier) {
      member += counts[earlier];
      tile += divide_up(counts[earlier], p.tile_rows);
    }
    next_member[expert] = member;
    for (uint done = 0; done < counts[expert]; done += p.tile_rows, ++tile) {
      groups[3 * tile] = expert;
      groups[3 * tile + 1] = member + done;
      groups[3 * tile + 2] = min(p.tile_rows, counts[expert] - done);
    }
    for (; expert == p.experts - 1 && tile < p.tiles; ++tile) groups[3 * tile + 2] = 0;
  }
  barrier();
  for (uint choice = THREAD; choice < p.rows; choice += kThreads)
    groups[atomicAdd(next_member[expert_of(choice)], 1)] = choice;
}
