/* Attention, as docs/attention.md describes it. See plugin_operation.h.
 *
 * The problem's type is that of q. Y has at least one element, and overlaps no input. */
#ifndef CUBEDOCK_PLUGIN_ATTENTION_H
#define CUBEDOCK_PLUGIN_ATTENTION_H

/* NOLINTBEGIN: this header is C. */
#include <cubedock/plugin_operation.h>

#define CUBEDOCK_EXTENSION_ATTENTION "cubedock.attention"

/* The operands. The first four are each f32, f16 or bf16, with a size from 1 to 256. A k or v of u8
 * holds plain blocks of Q8_0, and its last axis counts their bytes. Those from the mask on are
 * optional. With a table, k and v are [pages, kv_heads, page size, size], and a sequence has as
 * many keys as its row of the table has room for. */
enum {
  CUBEDOCK_ATTENTION_Y = 0,       /* [batch, heads, queries, value size] */
  CUBEDOCK_ATTENTION_Q = 1,       /* [batch, heads, queries, head size] */
  CUBEDOCK_ATTENTION_K = 2,       /* [batch, kv_heads, keys, head size] */
  CUBEDOCK_ATTENTION_V = 3,       /* [batch, kv_heads, keys, value size] */
  CUBEDOCK_ATTENTION_MASK = 4,    /* [batch, heads, queries, keys]: bool, or any float */
  CUBEDOCK_ATTENTION_SINKS = 5,   /* [heads], of any float */
  CUBEDOCK_ATTENTION_LENGTHS = 6, /* [batch], of any integer */
  CUBEDOCK_ATTENTION_TABLE = 7,   /* [batch, pages of a sequence], of any integer */
  CUBEDOCK_ATTENTION_OPERAND_COUNT = 8
};

/* The scalars, which are real. A product x has the score scale * x, or with a softcap
 * softcap * tanh(scale * x): the host has already divided the scale by it. */
enum { CUBEDOCK_ATTENTION_SCALE = 0, CUBEDOCK_ATTENTION_SOFTCAP = 1 };

typedef struct cubedock_attention_settings {
  uint64_t struct_size;
  uint32_t is_causal;
  uint32_t has_softcap;
  uint64_t window; /* 0 for none; it is at most the larger of the counts of queries and keys */
} cubedock_attention_settings;
/* NOLINTEND */

#endif
