/* How a plugin brings its own kernels for an operation other than matmul. The rules of plugin.h
 * hold here too.
 *
 * Each such operation is an extension named "cubedock." and the operation's name, and all have the
 * one table below. The header plugin_NAME.h gives an operation's operands, settings and scalars.
 * The host has portable kernels for these operations, which run whatever the plugin declines. */
#ifndef CUBEDOCK_PLUGIN_OPERATION_H
#define CUBEDOCK_PLUGIN_OPERATION_H

/* NOLINTBEGIN: this header is C. */
#include <cubedock/plugin.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Objects that the plugin defines. The first is a device's kernels for one operation. */
typedef struct cubedock_operation cubedock_operation;
typedef struct cubedock_operation_plan cubedock_operation_plan;

typedef cubedock_matmul_kernel cubedock_operation_kernel;
typedef cubedock_matmul_variant cubedock_operation_variant;

/* Strides count elements, and are zero where an operand is broadcast. An extent of an input may be
 * zero, and it then has no memory. */
typedef struct cubedock_operand {
  uint64_t alignment; /* bytes that divide its address: a power of two up to 16; 0 if absent */
  uint64_t dtype;
  uint64_t rank;
  uint64_t shape[CUBEDOCK_MAX_RANK];
  uint64_t strides[CUBEDOCK_MAX_RANK];
} cubedock_operand;

/* The work of one launch. A plugin declines one that has a type, an enumerator or a present
 * operand that it does not know: that is how an operation grows. */
typedef struct cubedock_problem {
  uint64_t struct_size;
  uint64_t dtype; /* the type that a kernel must list */
  const cubedock_operand* operands;
  uint64_t operand_count;
  const void* settings; /* the operation's own struct, which starts with its size */
} cubedock_problem;

typedef union cubedock_scalar {
  double real;
  int64_t integer;
} cubedock_scalar;

typedef struct cubedock_operation_arguments {
  uint64_t struct_size;
  const cubedock_address* operands; /* as many as the problem has */
  uint64_t operand_count;
  const cubedock_scalar* scalars;
  uint64_t scalar_count;
  cubedock_address scratch; /* aligned like an allocation; its contents are arbitrary */
} cubedock_operation_arguments;

/* The slots mean what those of `cubedock_matmul_extension` do. To decline a problem, `variants`
 * fails with CUBEDOCK_UNSUPPORTED. The table stays valid until the device closes. */
typedef struct cubedock_operation_extension {
  uint64_t struct_size;
  cubedock_operation* operation; /* what the slots are given */
  /* [any] */
  const cubedock_operation_kernel* (*kernel)(cubedock_operation* operation, uint64_t index);
  /* [any] */
  cubedock_status (*variants)(cubedock_operation* operation, const cubedock_problem* problem,
                              const cubedock_operation_variant* request,
                              void (*add)(void* context, const cubedock_operation_variant* variant),
                              void* context, cubedock_error* error);
  /* [any] */
  cubedock_status (*create_plan)(cubedock_operation* operation, const cubedock_problem* problem,
                                 const cubedock_operation_variant* variant,
                                 cubedock_operation_plan** plan, cubedock_error* error);
  void (*destroy_plan)(cubedock_operation_plan* plan);
  /* [stream] The stream may be a recorder. */
  cubedock_status (*run)(cubedock_stream* stream, cubedock_operation_plan* plan,
                         const cubedock_operation_arguments* arguments, cubedock_error* error);
} cubedock_operation_extension;

#ifdef __cplusplus
}
#endif
/* NOLINTEND */

#endif
