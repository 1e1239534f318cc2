/* The least that a backend can be: host memory, commands that run at once, and no extension.
 * It needs plugin.h and a C compiler: cc -shared -fPIC -I PREFIX/include plugin.c -o plain.so */
#include <cubedock/plugin.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"

static cubedock_status fail(cubedock_error* error, cubedock_status status, const char* message) {
  error->set_message(error, message);
  return status;
}

/* The backend, the device, streams and fences have no state here, so their handles stay NULL. */
static cubedock_status start(const cubedock_host* host, const cubedock_parameter* options,
                             uint64_t count, cubedock_backend** backend, cubedock_error* error) {
  if (count != 0) {
    char message[200];
    snprintf(message, sizeof message, "unknown option '%s'; this backend has none", options->name);
    return fail(error, CUBEDOCK_INVALID_ARGUMENT, message);
  }
  host->log(host->context, CUBEDOCK_LOG_INFO, "started");
  return CUBEDOCK_OK;
}

static void stop(cubedock_backend* backend) {}

static const cubedock_device_info* device_info(cubedock_backend* backend, uint64_t index) {
  static const cubedock_device_info info = {.struct_size = sizeof info,
                                            .name = "a plain device",
                                            .kind = CUBEDOCK_DEVICE_SOFTWARE,
                                            .alignment = 16}; /* malloc's */
  return index == 0 ? &info : NULL;
}

static cubedock_status open_device(cubedock_backend* backend, uint64_t index,
                                   cubedock_device** device, cubedock_error* error) {
  return CUBEDOCK_OK;
}

static void close_device(cubedock_device* device) {}

/* The handle of memory is the address of its bytes. */
static cubedock_status allocate(cubedock_device* device, uint32_t kind, uint64_t size,
                                cubedock_memory** memory, void** host, cubedock_error* error) {
  void* bytes = malloc(size);
  if (bytes == NULL) return fail(error, CUBEDOCK_OUT_OF_MEMORY, "malloc failed");
  *memory = *host = bytes;
  return CUBEDOCK_OK;
}

static void release(cubedock_device* device, cubedock_memory* memory) { free(memory); }

static cubedock_status create_stream(cubedock_device* device, cubedock_stream** stream,
                                     cubedock_error* error) {
  return CUBEDOCK_OK;
}

static void destroy_stream(cubedock_stream* stream) {}

static cubedock_status copy(cubedock_stream* stream, cubedock_address to, cubedock_address from,
                            uint64_t size, cubedock_error* error) {
  memcpy((char*)to.memory + to.offset, (char*)from.memory + from.offset, size);
  return CUBEDOCK_OK;
}

/* A command has finished when its call returns, so every fence is reached from the start. */
static cubedock_status create_fence(cubedock_stream* stream, cubedock_fence** fence,
                                    cubedock_error* error) {
  return CUBEDOCK_OK;
}

static void destroy_fence(cubedock_fence* fence) {}

static cubedock_status query_fence(cubedock_fence* fence, uint32_t* reached,
                                   cubedock_error* error) {
  *reached = 1;
  return CUBEDOCK_OK;
}

static cubedock_status wait_for_fence(cubedock_fence* fence, cubedock_error* error) {
  return CUBEDOCK_OK;
}

static cubedock_status stream_wait(cubedock_stream* stream, cubedock_fence* fence,
                                   cubedock_error* error) {
  return CUBEDOCK_OK;
}

const cubedock_plugin* cubedock_plugin_entry(const cubedock_host* host) {
  static const cubedock_plugin table = {.struct_size = sizeof table,
                                        .abi_major = CUBEDOCK_ABI_MAJOR,
                                        .abi_minor = CUBEDOCK_ABI_MINOR,
                                        .name = "plain",
                                        .version = "1.0",
                                        .start = start,
                                        .stop = stop,
                                        .device_info = device_info,
                                        .open_device = open_device,
                                        .close_device = close_device,
                                        .allocate = allocate,
                                        .deallocate = release,
                                        .create_stream = create_stream,
                                        .destroy_stream = destroy_stream,
                                        .copy = copy,
                                        .create_fence = create_fence,
                                        .destroy_fence = destroy_fence,
                                        .query_fence = query_fence,
                                        .wait_for_fence = wait_for_fence,
                                        .stream_wait = stream_wait};
  return &table;
}
