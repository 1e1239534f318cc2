/* The C ABI between cubedock and a backend plugin. plugin.hpp is a C++ SDK over it.
 *
 * Growth. A struct that starts with `struct_size` only ever grows at its end. Its reader accepts
 * a shorter or a longer one and takes missing fields as zero. The few small structs that are
 * embedded or passed in arrays have no size field and never change; nor does `cubedock_callable`.
 *
 * Errors. A call that can fail returns a status and, on failure, gives `error` a message first.
 * A failed call changes nothing. No exception crosses, and nothing aborts or exits. A queued
 * command that fails is reported by the fences past it: at least once, and always if the device is
 * lost.
 *
 * Ownership. Whoever creates an object destroys it. The host destroys children before parents,
 * and frees memory or destroys a stream only once the work on it has finished. Pointers passed
 * to a call are valid during that call, unless the slot says otherwise. Any handle but memory may
 * be NULL, and is then not destroyed.
 *
 * Threads. Each slot is marked [any] (any thread, concurrently) or [stream] (any thread, but the
 * host makes one call at a time on that stream). Destruction never overlaps another use.
 *
 * A plugin is never unmapped, and calls no driver from a static constructor or destructor. */
#ifndef CUBEDOCK_PLUGIN_H
#define CUBEDOCK_PLUGIN_H

/* NOLINTBEGIN: this header is C. */
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define CUBEDOCK_ABI_MAJOR 1
#define CUBEDOCK_ABI_MINOR 3
#define CUBEDOCK_MAX_RANK 8
#define CUBEDOCK_PLUGIN_EXPORT __attribute__((visibility("default")))

/* ---- Vocabulary ---------------------------------------------------------------------------- */

typedef int32_t cubedock_status;
enum {
  CUBEDOCK_OK = 0,
  CUBEDOCK_INVALID_ARGUMENT = 1,
  CUBEDOCK_UNSUPPORTED = 2,   /* well formed, but this device or kernel cannot do it */
  CUBEDOCK_OUT_OF_MEMORY = 3, /* the host may release memory and call again */
  CUBEDOCK_UNAVAILABLE = 4,   /* no driver or no device */
  CUBEDOCK_DEVICE_LOST = 5,
  CUBEDOCK_INTERNAL = 6
};

enum {
  CUBEDOCK_LOG_DEBUG = 0,
  CUBEDOCK_LOG_INFO = 1,
  CUBEDOCK_LOG_WARNING = 2,
  CUBEDOCK_LOG_ERROR = 3
};

enum {
  CUBEDOCK_F32 = 0,
  CUBEDOCK_F16 = 1,
  CUBEDOCK_BF16 = 2,
  CUBEDOCK_F64 = 3,
  CUBEDOCK_E4M3 = 4,
  CUBEDOCK_I8 = 5,
  CUBEDOCK_I32 = 6,
  /* Only the host's own kernels work on these. No transform or matmul is given one. */
  CUBEDOCK_BOOL = 7,
  CUBEDOCK_U8 = 8,
  CUBEDOCK_U32 = 9,
  CUBEDOCK_I64 = 10
};

/* The host prefers devices in this order. */
enum {
  CUBEDOCK_DEVICE_DISCRETE = 0,
  CUBEDOCK_DEVICE_INTEGRATED = 1,
  CUBEDOCK_DEVICE_CPU = 2,
  CUBEDOCK_DEVICE_SOFTWARE = 3 /* a GPU emulated on the processor */
};

enum {
  CUBEDOCK_MEMORY_DEVICE = 0,
  CUBEDOCK_MEMORY_HOST = 1 /* pinned and coherent; the host reads and writes it directly */
};

/* Objects that the plugin defines. */
typedef struct cubedock_backend cubedock_backend;
typedef struct cubedock_device cubedock_device;
typedef struct cubedock_memory cubedock_memory;
typedef struct cubedock_stream cubedock_stream;
typedef struct cubedock_fence cubedock_fence;
typedef struct cubedock_timestamp cubedock_timestamp;
typedef struct cubedock_graph cubedock_graph;
typedef struct cubedock_matmul_plan cubedock_matmul_plan;
typedef struct cubedock_module cubedock_module;
typedef struct cubedock_kernel cubedock_kernel;

typedef struct cubedock_address {
  cubedock_memory* memory;
  uint64_t offset; /* in bytes */
} cubedock_address;

typedef struct cubedock_parameter {
  const char* name;
  const char* value;
} cubedock_parameter;

typedef struct cubedock_error {
  uint64_t struct_size;
  void (*set_message)(struct cubedock_error* self, const char* message); /* copies the text */
} cubedock_error;

typedef struct cubedock_host {
  uint64_t struct_size;
  uint32_t abi_major;
  uint32_t abi_minor;
  void* context;
  void (*log)(void* context, uint32_t level, const char* message); /* [any] */
} cubedock_host;

/* ---- The required part --------------------------------------------------------------------- */

/* A limit of zero means that there is none. */
typedef struct cubedock_device_info {
  uint64_t struct_size;
  const char* name;
  const char* driver; /* its version; tuning results are kept apart by it */
  uint32_t kind;      /* CUBEDOCK_DEVICE_* */
  uint32_t plane_size;
  uint64_t memory_size;
  uint64_t max_allocation_size;
  uint64_t alignment;  /* of every allocation: a power of two, at least 16 */
  uint64_t cache_size; /* of the last level */
  uint64_t multiprocessor_count;
  uint64_t max_cube_count[3];
  uint64_t max_units_per_cube;
  uint64_t max_shared_memory_size;
  uint64_t max_cube_size[3];
  /* A power of two up to `alignment` that divides the offset of each buffer of a launch. */
  uint64_t argument_alignment;
  /* Not zero where host memory must be unmapped, or is out of reach, while a kernel runs. The
   * host then gives such memory to `copy` alone. */
  uint64_t host_memory_is_for_copies;
} cubedock_device_info;

typedef struct cubedock_plugin {
  uint64_t struct_size;
  uint32_t abi_major; /* these first three fields stay in place in every major version */
  uint32_t abi_minor;
  const char* name; /* as written in a config: lower case, no colon */
  const char* version;
  int64_t priority; /* among devices of one kind, the higher is preferred */

  /* [any] Checks the options and starts the driver. `host` stays valid until `stop`. Fails with
   * CUBEDOCK_UNAVAILABLE and the reason where there is no driver or device, and with
   * CUBEDOCK_INVALID_ARGUMENT and its name for an unknown option. Backends that live at the same
   * time are independent. */
  cubedock_status (*start)(const cubedock_host* host, const cubedock_parameter* options,
                           uint64_t option_count, cubedock_backend** backend,
                           cubedock_error* error);
  void (*stop)(cubedock_backend* backend);
  /* [any] NULL past the last device. The result stays valid until `stop`. */
  const cubedock_device_info* (*device_info)(cubedock_backend* backend, uint64_t index);
  /* [any] */
  cubedock_status (*open_device)(cubedock_backend* backend, uint64_t index,
                                 cubedock_device** device, cubedock_error* error);
  void (*close_device)(cubedock_device* device);

  /* [any] `size` is not zero; any that does not fit is CUBEDOCK_OUT_OF_MEMORY. Sets `host_pointer`
   * for CUBEDOCK_MEMORY_HOST, and may for device memory that is as coherent and as quick for the
   * host: transfers then skip staging. */
  cubedock_status (*allocate)(cubedock_device* device, uint32_t kind, uint64_t size,
                              cubedock_memory** memory, void** host_pointer, cubedock_error* error);
  void (*deallocate)(cubedock_device* device, cubedock_memory* memory);

  /* [any] A stream runs its commands in order, each seeing what the earlier ones wrote. A command
   * returns once it is queued, or has finished, and starts without any further call. */
  cubedock_status (*create_stream)(cubedock_device* device, cubedock_stream** stream,
                                   cubedock_error* error);
  void (*destroy_stream)(cubedock_stream* stream);
  /* [stream] Between memory of any kinds, at any offsets. The ranges do not overlap. */
  cubedock_status (*copy)(cubedock_stream* stream, cubedock_address destination,
                          cubedock_address source, uint64_t size, cubedock_error* error);

  /* [stream] A fence is reached once all earlier commands of the stream have finished and what
   * they wrote is visible to the host and to other streams. */
  cubedock_status (*create_fence)(cubedock_stream* stream, cubedock_fence** fence,
                                  cubedock_error* error);
  /* Does not block. The fence may be unreached, and streams may still be waiting for it. */
  void (*destroy_fence)(cubedock_fence* fence);
  /* [any] Does not block. This and `wait_for_fence` report the failures of queued commands. */
  cubedock_status (*query_fence)(cubedock_fence* fence, uint32_t* reached, cubedock_error* error);
  /* [any] Blocks the calling thread. */
  cubedock_status (*wait_for_fence)(cubedock_fence* fence, cubedock_error* error);
  /* [stream] Holds back the stream's later commands, not the calling thread. */
  cubedock_status (*stream_wait)(cubedock_stream* stream, cubedock_fence* fence,
                                 cubedock_error* error);

  /* [any] Optional. The table of the named extension, or NULL where the device lacks it. */
  const void* (*extension)(cubedock_device* device, const char* name);
} cubedock_plugin;

/* The one exported symbol. It starts no driver, and its result stays valid for good. */
CUBEDOCK_PLUGIN_EXPORT const cubedock_plugin* cubedock_plugin_entry(const cubedock_host* host);

/* ---- Virtual memory: address ranges that are backed granule by granule --------------------- */

#define CUBEDOCK_EXTENSION_VIRTUAL_MEMORY "cubedock.virtual_memory"

/* All slots are [any], with one call at a time on a range. Offsets and sizes are multiples of the
 * granule. They take effect before they return, and do not disturb work on other granules. */
typedef struct cubedock_virtual_memory_extension {
  uint64_t struct_size;
  uint64_t (*granule_size)(cubedock_device* device); /* a power of two */
  uint64_t (*max_range_size)(cubedock_device* device);
  /* The range is device memory like any other. `deallocate` releases it with all that backs it. */
  cubedock_status (*reserve)(cubedock_device* device, uint64_t size, cubedock_memory** range,
                             cubedock_error* error);
  /* Backs granules that are all unbacked. */
  cubedock_status (*commit)(cubedock_memory* range, uint64_t offset, uint64_t size,
                            cubedock_error* error);
  /* Returns backed, idle granules to the driver, however they were grouped when committed. */
  cubedock_status (*decommit)(cubedock_memory* range, uint64_t offset, uint64_t size,
                              cubedock_error* error);
  /* Optional. The range's `host_pointer`, as for `allocate`. */
  void* (*host_pointer)(cubedock_memory* range);
} cubedock_virtual_memory_extension;

/* ---- Transform: strided copies, conversions and fills -------------------------------------- */

#define CUBEDOCK_EXTENSION_TRANSFORM "cubedock.transform"

typedef struct cubedock_strided {
  cubedock_address address; /* a multiple of the element size, in memory of either kind */
  uint64_t dtype;
  uint64_t strides[CUBEDOCK_MAX_RANK]; /* in elements */
} cubedock_strided;

/* destination[i] = source[i] for every index i of `shape`. Equal types keep their bits. Otherwise
 * floats round to nearest even; integers and e4m3 saturate; a float becomes an integer by
 * truncation, and NaN becomes 0. */
typedef struct cubedock_transform {
  uint64_t struct_size;
  uint64_t rank;                     /* at least 1; the last dimension moves fastest */
  uint64_t shape[CUBEDOCK_MAX_RANK]; /* no extent is zero */
  cubedock_strided destination;
  cubedock_strided source; /* with no memory, this is a fill */
  uint64_t fill_bits;      /* one element of the destination's type, in the low bytes */
} cubedock_transform;

typedef struct cubedock_transform_extension {
  uint64_t struct_size;
  /* [stream] Fills and copies work for every type. A conversion may be CUBEDOCK_UNSUPPORTED. */
  cubedock_status (*transform)(cubedock_stream* stream, const cubedock_transform* transform,
                               cubedock_error* error);
} cubedock_transform_extension;

/* ---- Timing -------------------------------------------------------------------------------- */

#define CUBEDOCK_EXTENSION_TIMING "cubedock.timing"

typedef struct cubedock_timing_extension {
  uint64_t struct_size;
  /* [stream] Notes the device's clock once the stream's earlier commands have finished. Unlike
   * a fence, a timestamp may outlive its stream. */
  cubedock_status (*create_timestamp)(cubedock_stream* stream, cubedock_timestamp** timestamp,
                                      cubedock_error* error);
  void (*destroy_timestamp)(cubedock_timestamp* timestamp); /* it may be unreached */
  /* [any] Blocks until both are reached. They may be of different streams, and in either order. */
  cubedock_status (*seconds_between)(cubedock_timestamp* start, cubedock_timestamp* end,
                                     double* seconds, cubedock_error* error);
} cubedock_timing_extension;

/* ---- Graphs: commands recorded once and replayed ------------------------------------------- */

#define CUBEDOCK_EXTENSION_GRAPHS "cubedock.graphs"

typedef struct cubedock_graphs_extension {
  uint64_t struct_size;
  /* [any] A stream that records copies, transforms, matmuls and launches, and runs nothing. The
   * host asks it for no fence, wait, timestamp or replay, may allocate and load modules meanwhile,
   * and ends it with `destroy_stream`, finished or not. A refused command leaves it usable. */
  cubedock_status (*create_recorder)(cubedock_device* device, cubedock_stream** recorder,
                                     cubedock_error* error);
  /* [stream] At most once for a recorder. The graph outlives the recorder and the plans. */
  cubedock_status (*finish_recording)(cubedock_stream* recorder, cubedock_graph** graph,
                                      cubedock_error* error);
  /* [stream] The host orders the replays of one graph on different streams. */
  cubedock_status (*replay)(cubedock_stream* stream, cubedock_graph* graph, cubedock_error* error);
  void (*destroy_graph)(cubedock_graph* graph); /* replays may be in flight */
} cubedock_graphs_extension;

/* ---- Peer copies: from one device of a backend to another, not through the host ------------ */

#define CUBEDOCK_EXTENSION_PEER_COPIES "cubedock.peer_copies"

/* `peer` is another open device of the same started backend. */
typedef struct cubedock_peer_copies_extension {
  uint64_t struct_size;
  /* [any] Sets `connected` to whether the device's streams can copy from `peer`. The host asks
   * before each copy, so a repeat should be quick. Once it is set, `stream_wait` on a stream of
   * either device also takes the fences of the other. */
  cubedock_status (*connect)(cubedock_device* device, cubedock_device* peer, uint32_t* connected,
                             cubedock_error* error);
  /* [stream] From device memory of `peer` to device memory of the stream's device, at any offsets.
   * The stream is no recorder. */
  cubedock_status (*copy)(cubedock_stream* stream, cubedock_address destination,
                          cubedock_device* peer, cubedock_address source, uint64_t size,
                          cubedock_error* error);
} cubedock_peer_copies_extension;

/* ---- Matmul -------------------------------------------------------------------------------- */

#define CUBEDOCK_EXTENSION_MATMUL "cubedock.matmul"

enum {
  CUBEDOCK_ACTIVATION_NONE = 0,
  CUBEDOCK_ACTIVATION_RELU = 1, /* keeps NaN */
  CUBEDOCK_ACTIVATION_GELU = 2,
  CUBEDOCK_ACTIVATION_GELU_TANH = 3,
  CUBEDOCK_ACTIVATION_SILU = 4
};

/* What a product of f32 operands permits. A kernel may always be more exact than asked. */
enum {
  CUBEDOCK_PRECISION_FULL = 0,
  CUBEDOCK_PRECISION_TF32 = 1, /* operands may be cut to 10 bits of mantissa */
  CUBEDOCK_PRECISION_SPLIT = 2 /* operands may be split over matrix units, at f32's accuracy */
};

/* Element (i, r, c) lies at i * batch_stride + r * row_stride + c * column_stride. Strides count
 * elements, and are zero where an operand is broadcast or the extent is 1. */
typedef struct cubedock_matrix {
  uint64_t batch_stride;
  uint64_t row_stride;
  uint64_t column_stride;
  uint64_t alignment; /* bytes that divide its address: a power of two up to 16; 0 if absent */
} cubedock_matrix;

/* D = activation(alpha * scale_a * scale_b * (A x B) + beta * C + bias), for each of `batch`.
 *
 * A is m x k and B is k x n. Every other operand is m x n, by broadcasting, and all but D may be
 * absent. No extent is zero. D overlaps nothing, except that C may be exactly D. Where m and n
 * both exceed 1, D's column stride is the smaller: the host transposes the problem to get that.
 *
 *   input      accumulator   output, C and bias
 *   f16, bf16  f32           the input's type, or f32
 *   f32, f64   the same      the same
 *   e4m3       f32           f16, bf16 or f32. Only e4m3 has scales, and they are f32.
 *   i8         i32           i32. Alpha and beta are whole, sums wrap, and only relu applies. */
typedef struct cubedock_matmul_problem {
  uint64_t struct_size;
  uint32_t input_dtype;
  uint32_t output_dtype;
  uint32_t precision;
  uint32_t activation;
  uint64_t batch, m, n, k;
  cubedock_matrix a, b, c, d, bias, scale_a, scale_b;
} cubedock_matmul_problem;

typedef struct cubedock_matmul_arguments {
  uint64_t struct_size;
  double alpha, beta;
  cubedock_address a, b, c, d, bias, scale_a, scale_b;
  cubedock_address scratch; /* aligned like an allocation; its contents are arbitrary */
} cubedock_matmul_arguments;

typedef struct cubedock_matmul_kernel {
  uint64_t struct_size;
  const char* name;
  const char* description;
  uint64_t input_dtypes;            /* bit i is set where it takes type i */
  const cubedock_parameter* params; /* each value describes the parameter */
  uint64_t param_count;
} cubedock_matmul_kernel;

/* A kernel with values for its parameters. */
typedef struct cubedock_matmul_variant {
  uint64_t struct_size;
  const char* kernel;
  const cubedock_parameter* params;
  uint64_t param_count;
  double estimated_seconds;
  uint64_t scratch_size;
} cubedock_matmul_variant;

typedef struct cubedock_matmul_extension {
  uint64_t struct_size;
  /* [any] NULL past the last kernel. The result stays valid until the device closes. */
  const cubedock_matmul_kernel* (*kernel)(cubedock_device* device, uint64_t index);
  /* [any] Calls `add` for each variant that can run the problem, with all its parameters. A
   * `request`, unless NULL, fixes the kernel and some parameters. Fails with the reason where
   * there is no such variant. */
  cubedock_status (*variants)(cubedock_device* device, const cubedock_matmul_problem* problem,
                              const cubedock_matmul_variant* request,
                              void (*add)(void* context, const cubedock_matmul_variant* variant),
                              void* context, cubedock_error* error);
  /* [any] `variant` is one that `variants` gave for this problem. */
  cubedock_status (*create_plan)(cubedock_device* device, const cubedock_matmul_problem* problem,
                                 const cubedock_matmul_variant* variant,
                                 cubedock_matmul_plan** plan, cubedock_error* error);
  void (*destroy_plan)(cubedock_matmul_plan* plan); /* its runs may be in flight */
  /* [stream] Several streams may run one plan at once. Equal inputs give equal bits. */
  cubedock_status (*run)(cubedock_stream* stream, cubedock_matmul_plan* plan,
                         const cubedock_matmul_arguments* arguments, cubedock_error* error);
} cubedock_matmul_extension;

/* ---- Modules: the user's own kernels ------------------------------------------------------- */

#define CUBEDOCK_EXTENSION_MODULES "cubedock.modules"

/* A backend names its own formats. Two are special: the content of "shared_object" is an absolute
 * path, and that of "callable" is a `cubedock_callable`, which is the module's only kernel. */
typedef struct cubedock_code_format {
  uint64_t struct_size;
  const char* name;
  uint64_t is_source; /* it goes through `compile`; the others go to `load` */
  const char* ending; /* of its files, such as ".cl"; may be NULL */
} cubedock_code_format;

typedef struct cubedock_code {
  uint64_t struct_size;
  const char* format;  /* one that the device lists */
  const char* name;    /* for messages */
  const void* content; /* aligned to 8 bytes, and followed by a zero byte that `size` leaves out */
  uint64_t size;
  const cubedock_parameter* definitions; /* macros for a source */
  uint64_t definition_count;
  const cubedock_parameter* headers; /* what a source may include: names and their text */
  uint64_t header_count;
  const char* const* options; /* for the compiler of a source, one word each */
  uint64_t option_count;
} cubedock_code;

struct cubedock_cube; /* see cube.h */

/* `run` is called for each cube, on any thread. `context` stays valid until `unload`. */
typedef struct cubedock_callable {
  void* context;
  cubedock_status (*run)(void* context, const struct cubedock_cube* cube, cubedock_error* error);
} cubedock_callable;

enum {
  CUBEDOCK_ARGUMENT_SCALAR = 0,
  CUBEDOCK_ARGUMENT_READ = 1,
  CUBEDOCK_ARGUMENT_WRITE = 2 /* and perhaps read */
};

typedef struct cubedock_argument {
  uint64_t kind;            /* CUBEDOCK_ARGUMENT_* */
  uint64_t size;            /* the scalar's bytes, or the buffer's from `address` on */
  const void* value;        /* of a scalar */
  cubedock_address address; /* of a buffer; one of no bytes has no memory */
} cubedock_argument;

/* No extent is zero, and all are within the limits of `cubedock_device_info`. */
typedef struct cubedock_launch {
  uint64_t struct_size;
  uint32_t cube_count[3];
  uint32_t cube_size[3];
  uint64_t shared_memory_size; /* beyond what the kernel declares */
  const cubedock_argument* arguments;
  uint64_t argument_count;
} cubedock_launch;

typedef struct cubedock_modules_extension {
  uint64_t struct_size;
  /* [any] NULL past the last format. The result stays valid until the device closes. */
  const cubedock_code_format* (*format)(cubedock_device* device, uint64_t index);
  /* [any] Calls `give` once, with code for `load`. The host keeps that on disk for this source,
   * device, driver, build of the plugin and compiler, so it must depend on no file of the user's. A
   * faulty source is CUBEDOCK_INVALID_ARGUMENT with the compiler's log as the message, and a
   * missing compiler CUBEDOCK_UNAVAILABLE. May be NULL where no format is a source. */
  cubedock_status (*compile)(cubedock_device* device, const cubedock_code* source,
                             void (*give)(void* context, const cubedock_code* binary),
                             void* context, cubedock_error* error);
  /* [any] Content that is not of its format is refused. */
  cubedock_status (*load)(cubedock_device* device, const cubedock_code* binary,
                          cubedock_module** module, cubedock_error* error);
  /* Its launches have finished, and its kernels and the graphs that hold them are destroyed. */
  void (*unload)(cubedock_module* module);
  /* [any] */
  cubedock_status (*create_kernel)(cubedock_module* module, const char* name,
                                   cubedock_kernel** kernel, cubedock_error* error);
  void (*destroy_kernel)(cubedock_kernel* kernel); /* its launches have finished */
  /* [stream] Several streams may launch one kernel at once. Refuses, saying why, arguments that
   * the code is known not to take and a launch past the kernel's own limits. */
  cubedock_status (*launch)(cubedock_stream* stream, cubedock_kernel* kernel,
                            const cubedock_launch* launch, cubedock_error* error);
  /* [any] Calls `give` once, with the absolute path of the library or program that compiles this
   * format. When that file changes, the host compiles again. A missing compiler is
   * CUBEDOCK_UNAVAILABLE. May be NULL, or give "", where the compiler is part of the plugin or the
   * driver. */
  cubedock_status (*find_compiler)(cubedock_device* device, const char* format,
                                   void (*give)(void* context, const char* path), void* context,
                                   cubedock_error* error);
} cubedock_modules_extension;

/* ---- Kernel target: the code that the host generates from the kernel language -------------- */

#define CUBEDOCK_EXTENSION_KERNEL_TARGET "cubedock.kernel_target"

/* What the device can do itself. The host makes up for all that is missing but the first two. */
enum {
  CUBEDOCK_KERNEL_F64 = 1,
  CUBEDOCK_KERNEL_I64_ATOMICS = 2,
  CUBEDOCK_KERNEL_F32_ATOMIC_ADD = 4,
  CUBEDOCK_KERNEL_PACKED_DOT = 8,  /* of four bytes with four bytes */
  CUBEDOCK_KERNEL_QUICK_EXP2 = 16, /* within 4 units of the last place, from -1 to 1 */
  CUBEDOCK_KERNEL_F16_TILES = 32,  /* products of 16 x 16 matrices by a plane, summed in f32 */
  CUBEDOCK_KERNEL_BF16_TILES = 64
};

/* The code goes to the modules extension. Its cubes have one axis, and its arguments are buffers,
 * then scalars of 8 bytes, then scalars of 4. The table stays valid until the device closes. */
typedef struct cubedock_kernel_target_extension {
  uint64_t struct_size;
  const char* target;         /* "ptx", "spirv", "c" or "x86_64" */
  const char* format;         /* the one of the device's formats that takes the code */
  const char* prelude;        /* for "c": the text that defines its macros; else may be NULL */
  uint64_t level;             /* "ptx": 90 for sm_90; "x86_64": 3 to 5; "spirv": sdk/spirv.hpp */
  uint64_t plane_size;        /* a power of two up to 64; 1 where units cannot trade values */
  uint64_t features;          /* CUBEDOCK_KERNEL_* */
  uint64_t max_argument_size; /* in all, with 8 bytes for a buffer: at least 128, or 0 for any */
} cubedock_kernel_target_extension;

/* ---- Native handles: sharing memory and streams with other code ---------------------------- */

#define CUBEDOCK_EXTENSION_NATIVE_HANDLES "cubedock.native_handles"

/* A field that the API has no use for is zero. */
typedef struct cubedock_native_device {
  uint64_t struct_size;
  const char* api;       /* "host", "cuda", "hip", "vulkan", or the backend's own */
  uint64_t ordinal;      /* the number that the API knows the device by */
  void* device;          /* CUcontext, VkDevice */
  void* physical_device; /* VkPhysicalDevice */
  void* instance;        /* VkInstance */
  uint64_t queue_family;
} cubedock_native_device;

typedef struct cubedock_native_handles_extension {
  uint64_t struct_size;
  /* [any] The result stays valid until the device closes. */
  const cubedock_native_device* (*device)(cubedock_device* device);
  /* [any] The address that kernels know the memory's first byte by, or zero where there is none;
   * and the API's object for it, such as a VkBuffer, or zero. Neither ever changes. */
  uint64_t (*memory_address)(cubedock_memory* memory);
  uint64_t (*memory_object)(cubedock_memory* memory);
  /* [stream] Optional. A CUstream, hipStream_t or VkQueue. What is queued on it between two calls
   * on the stream runs between them, and counts as commands of the stream. */
  cubedock_status (*stream)(cubedock_stream* stream, void** native, cubedock_error* error);
  /* [any] Optional. Device memory that `deallocate` leaves alone: the first `size` bytes of
   * `object`, or where that is zero, from `address`. The host rounds an address down to a multiple
   * of 16. */
  cubedock_status (*wrap_memory)(cubedock_device* device, uint64_t address, uint64_t object,
                                 uint64_t size, cubedock_memory** memory, cubedock_error* error);
  /* [any] Optional. A stream whose commands go to `native`, under the rule of `stream`. Its owner
   * may destroy that after the last command or fence, so no later call touches it. */
  cubedock_status (*wrap_stream)(cubedock_device* device, void* native, cubedock_stream** stream,
                                 cubedock_error* error);
} cubedock_native_handles_extension;

#ifdef __cplusplus
}
#endif
/* NOLINTEND */

#endif
