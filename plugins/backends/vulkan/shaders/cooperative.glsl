// Cooperative matrices (SPV_KHR_cooperative_matrix), declared by their SPIR-V numbers because
// Debian 12's compiler does not know them. It cannot put a type among a type's operands either, so
// a type here states only its use, and matrices.cpp fills in the rest when a pipeline is made.
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#extension GL_KHR_memory_scope_semantics : require
#pragma use_vulkan_memory_model

#define MATRIX(use) \
  spirv_type(extensions = ["SPV_KHR_cooperative_matrix"], capabilities = [6022], id = 4456, use)
#define Left MATRIX(0)   // kM by kK, in f16
#define Right MATRIX(1)  // kK by kN, in f16
#define Sums MATRIX(2)   // kM by kN, in f32

const int kByRows = 0;
const int kByColumns = 1;

spirv_instruction(id = 80) Sums all_sums(float value);
spirv_instruction(id = 133) Sums multiply_each(Sums a, Sums b);
spirv_instruction(id = 4459) Sums multiply_add(Left a, Right b, Sums c);

// A matrix in an array of `Item`, in which the stride is counted too.
#define PLACE(Item) spirv_by_reference Item first
#define ACCESS int order, uint stride, spirv_literal int access, int scope
#define DECLARE_LOAD(Matrix, name, Item) spirv_instruction(id = 4457) Matrix name(PLACE(Item), ACCESS)
#define DECLARE_STORE(Item) \
  spirv_instruction(id = 4458) void store_sums(PLACE(Item), Sums sums, ACCESS)
// The last arguments of those: other threads share this memory, and barriers order their turns.
#define SHARED_READ 0x30, gl_ScopeWorkgroup
#define SHARED_WRITE 0x28, gl_ScopeWorkgroup
