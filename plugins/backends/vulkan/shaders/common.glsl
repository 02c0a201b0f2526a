#extension GL_EXT_buffer_reference : require
#extension GL_EXT_buffer_reference_uvec2 : require
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_spirv_intrinsics : require
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_KHR_shader_subgroup_shuffle : require

#define Address uvec2
#include "parameters.h"

// Every pipeline has full subgroups of one known size, from 8 to 64.
layout(local_size_x_id = 0) in;
layout(constant_id = 1) const uint kThreads = 128;
layout(constant_id = 2) const uint kSubgroup = 32;
const uint kSubgroups = kThreads / kSubgroup;

// Unlike the local invocation index, this is sure to count through a subgroup's lanes in order.
#define THREAD (gl_SubgroupID * kSubgroup + gl_SubgroupInvocationID)

#define PARAMETERS(Type) layout(push_constant) uniform Pushed { Type p; }
#define READS(index, Type, name) \
  layout(binding = index) readonly buffer Read_##name { Type name[]; }
#define WRITES(index, Type, name) \
  layout(binding = kMostReads + index) buffer Written_##name { Type name[]; }

layout(buffer_reference, buffer_reference_align = 4) readonly buffer Floats { float at[]; };
layout(buffer_reference, buffer_reference_align = 4) readonly buffer Words { uint at[]; };
layout(buffer_reference, buffer_reference_align = 8) readonly buffer WordPairs { uvec2 at[]; };
layout(buffer_reference, buffer_reference_align = 16) readonly buffer WordQuads { uvec4 at[]; };

const uint kNoPage = 0xffffffffu;

bool exists(Address address) { return address != Address(0); }

uint divide_up(uint count, uint unit) { return (count + unit - 1) / unit; }

float combined(uint how, float value, float operand) {
  return how == kAdd ? value + operand : value * operand;
}

// Orders floats as unsigned numbers, with NaN on top so that it cannot hide.
uint rank_of(float value) {
  const uint bits = floatBitsToUint(value);
  const uint size = bits & 0x7fffffffu;
  if (size > 0x7f800000u) return 0xffffffffu;
  return bits == size ? 0x80000000u + size : 0x80000000u - size;
}

// To f16's digits, whatever the exponent.
vec4 round_to_halves(vec4 values) {
  return mix(uintBitsToFloat((floatBitsToUint(values) + 0x1000u) & 0xffffe000u), values,
             isnan(values));
}

// Some devices truncate in packHalf2x16, so this rounds first.
uint pack_halves(vec2 values) { return packHalf2x16(round_to_halves(values.xyxy).xy); }

vec4 unpack_halves(uvec2 words) { return vec4(unpackHalf2x16(words.x), unpackHalf2x16(words.y)); }

shared uint subgroup_results[kSubgroups];

void share_subgroup_result(uint bits) {
  barrier();
  if (subgroupElect()) subgroup_results[gl_SubgroupID] = bits;
  barrier();
}

float workgroup_sum(float value) {
  share_subgroup_result(floatBitsToUint(subgroupAdd(value)));
  float sum = 0;
  for (uint i = 0; i < kSubgroups; ++i) sum += uintBitsToFloat(subgroup_results[i]);
  return sum;
}

uint workgroup_max(uint value) {
  share_subgroup_result(subgroupMax(value));
  uint largest = 0;
  for (uint i = 0; i < kSubgroups; ++i) largest = max(largest, subgroup_results[i]);
  return largest;
}
