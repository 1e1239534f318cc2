// The tile widths that each image holds, as lists for the kernels' definitions and for the host.
#pragma once

// clang-format off
#define CUBEDOCK_NARROW_WIDTHS(X) X(8) X(16) X(24) X(32) X(40) X(48) X(56) X(64) \
                                  X(72) X(80) X(88) X(96) X(104) X(112) X(120) X(128)
#define CUBEDOCK_WIDE_WIDTHS(X) X(136) X(144) X(152) X(160) X(168) X(176) X(184) X(192) \
                                X(200) X(208) X(216) X(224) X(232) X(240) X(248) X(256)
#define CUBEDOCK_TALL_WIDTHS(X) X(72) X(80) X(88) X(96) X(104) X(112) X(120) X(128) \
                                X(136) X(144) X(152) X(160)
#define CUBEDOCK_TALLEST_WIDTHS(X) X(104) X(112) X(120) X(136) X(144)
// clang-format on
#define CUBEDOCK_PROMOTED_WIDTHS(X) X(32) X(64) X(96) X(128)
#define CUBEDOCK_DMMA_WIDTHS(X) X(64) X(96) X(128)
#define CUBEDOCK_INTEGER_WIDTHS(X) X(32) X(128) X(256)
