// Input is the element type that the matrix units multiply.
#pragma use_vulkan_memory_model
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require

#if defined(INPUT_I8)
#extension GL_EXT_shader_explicit_arithmetic_types_int8 : require
#define Input int8_t
#define SUM_I32
#elif defined(INPUT_BF16)
#extension GL_EXT_bfloat16 : require
#define Input bfloat16_t
#else
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#extension GL_EXT_spirv_intrinsics : require
// RoundingModeRTE, for 16 bits.
spirv_execution_mode(capabilities = [4467], 4462, 16);
#define ROUNDS_F16_TO_EVEN
#define Input float16_t
#endif
