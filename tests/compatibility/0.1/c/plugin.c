/* A backend in C, built on the header beside it: host memory, commands that run at once, and a
 * kernel for plain f32 products whose variants differ in a parameter alone. */
#include <cubedock/plugin.h>

#include <stdlib.h>
#include <string.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"

typedef cubedock_status status;
typedef cubedock_error* error_out;

struct cubedock_matmul_plan {
  cubedock_matmul_problem problem;
};

static status fail(error_out error, status code, const char* message) {
  error->set_message(error, message);
  return code;
}

static status start(const cubedock_host* host, const cubedock_parameter* options, uint64_t count,
                    cubedock_backend** backend, error_out error) {
  if (count != 0) return fail(error, CUBEDOCK_INVALID_ARGUMENT, options->name);
  return CUBEDOCK_OK;
}

static const cubedock_device_info* device_info(cubedock_backend* backend, uint64_t index) {
  static const cubedock_device_info info = {.struct_size = sizeof info,
                                            .name = "a kept device",
                                            .driver = "1",
                                            .kind = CUBEDOCK_DEVICE_SOFTWARE,
                                            .alignment = 16};
  return index == 0 ? &info : NULL;
}

static status open_device(cubedock_backend* b, uint64_t i, cubedock_device** d, error_out e) {
  return CUBEDOCK_OK;
}
static status create_stream(cubedock_device* d, cubedock_stream** s, error_out e) {
  return CUBEDOCK_OK;
}
static status create_fence(cubedock_stream* s, cubedock_fence** f, error_out e) {
  return CUBEDOCK_OK;
}
static status query_fence(cubedock_fence* f, uint32_t* reached, error_out e) {
  *reached = 1;
  return CUBEDOCK_OK;
}
static status wait_for_fence(cubedock_fence* f, error_out e) { return CUBEDOCK_OK; }
static status stream_wait(cubedock_stream* s, cubedock_fence* f, error_out e) {
  return CUBEDOCK_OK;
}

/* Those handles stay NULL, which the host promises never to destroy. */
static void stop(cubedock_backend* backend) { abort(); }
static void close_device(cubedock_device* device) { abort(); }
static void destroy_stream(cubedock_stream* stream) { abort(); }
static void destroy_fence(cubedock_fence* fence) { abort(); }

static status allocate(cubedock_device* device, uint32_t kind, uint64_t size,
                       cubedock_memory** memory, void** host, error_out error) {
  *memory = *host = malloc(size);
  return *host != NULL ? CUBEDOCK_OK : fail(error, CUBEDOCK_OUT_OF_MEMORY, "malloc failed");
}

static void deallocate(cubedock_device* device, cubedock_memory* memory) { free(memory); }

static void* bytes_at(cubedock_address address) { return (char*)address.memory + address.offset; }

static status copy(cubedock_stream* stream, cubedock_address to, cubedock_address from,
                   uint64_t size, error_out error) {
  memcpy(bytes_at(to), bytes_at(from), size);
  return CUBEDOCK_OK;
}

static const cubedock_matmul_kernel* kernel(cubedock_device* device, uint64_t index) {
  static const cubedock_parameter colour = {"colour", "red or green"};
  static const cubedock_matmul_kernel loops = {sizeof loops,       "loops", "three loops",
                                               1U << CUBEDOCK_F32, &colour, 1};
  return index == 0 ? &loops : NULL;
}

static status variants(cubedock_device* device, const cubedock_matmul_problem* problem,
                       const cubedock_matmul_variant* request,
                       void (*add)(void*, const cubedock_matmul_variant*), void* context,
                       error_out error) {
  static const cubedock_parameter colours[] = {{"colour", "red"}, {"colour", "green"}};
  if (problem->c.alignment != 0 || problem->bias.alignment != 0 ||
      problem->activation != CUBEDOCK_ACTIVATION_NONE) {
    return fail(error, CUBEDOCK_UNSUPPORTED, "it has no epilogue");
  }
  for (int i = 0; i < 2; ++i) {
    const cubedock_matmul_variant variant = {sizeof variant, "loops", &colours[i], 1, 1.0 + i, 0};
    if (request == NULL || request->param_count == 0 ||
        strcmp(request->params->value, colours[i].value) == 0) {
      add(context, &variant);
    }
  }
  return CUBEDOCK_OK;
}

static status create_plan(cubedock_device* device, const cubedock_matmul_problem* problem,
                          const cubedock_matmul_variant* variant, cubedock_matmul_plan** plan,
                          error_out error) {
  *plan = malloc(sizeof **plan);
  if (*plan == NULL) return fail(error, CUBEDOCK_OUT_OF_MEMORY, "malloc failed");
  (*plan)->problem = *problem;
  return CUBEDOCK_OK;
}

static void destroy_plan(cubedock_matmul_plan* plan) { free(plan); }

static float* element(cubedock_address address, cubedock_matrix matrix, uint64_t item, uint64_t row,
                      uint64_t column) {
  return (float*)bytes_at(address) + item * matrix.batch_stride + row * matrix.row_stride +
         column * matrix.column_stride;
}

static status run(cubedock_stream* stream, cubedock_matmul_plan* plan,
                  const cubedock_matmul_arguments* at, error_out error) {
  const cubedock_matmul_problem p = plan->problem;
  for (uint64_t index = 0; index < p.batch * p.m * p.n; ++index) {
    const uint64_t item = index / p.n / p.m, row = index / p.n % p.m, column = index % p.n;
    double sum = 0;
    for (uint64_t k = 0; k < p.k; ++k) {
      sum += *element(at->a, p.a, item, row, k) * *element(at->b, p.b, item, k, column);
    }
    *element(at->d, p.d, item, row, column) = (float)(at->alpha * sum);
  }
  return CUBEDOCK_OK;
}

static const void* extension(cubedock_device* device, const char* name) {
  static const cubedock_matmul_extension matmul = {sizeof matmul, kernel,       variants,
                                                   create_plan,   destroy_plan, run};
  return strcmp(name, CUBEDOCK_EXTENSION_MATMUL) == 0 ? &matmul : NULL;
}

const cubedock_plugin* cubedock_plugin_entry(const cubedock_host* host) {
  static const cubedock_plugin table = {sizeof table,
                                        CUBEDOCK_ABI_MAJOR,
                                        CUBEDOCK_ABI_MINOR,
                                        "kept_c",
                                        "0.1",
                                        0,
                                        start,
                                        stop,
                                        device_info,
                                        open_device,
                                        close_device,
                                        allocate,
                                        deallocate,
                                        create_stream,
                                        destroy_stream,
                                        copy,
                                        create_fence,
                                        destroy_fence,
                                        query_fence,
                                        wait_for_fence,
                                        stream_wait,
                                        extension};
  return &table;
}
