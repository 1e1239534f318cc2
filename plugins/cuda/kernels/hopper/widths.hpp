// The tile widths that each image holds, as lists for the kernels' definitions and for the host.
#pragma once

#define CUBEDOCK_NARROW_WIDTHS(X) X(16) X(32) X(48) X(64) X(80) X(96) X(112) X(128)
#define CUBEDOCK_WIDE_WIDTHS(X) X(144) X(160) X(176) X(192) X(208) X(224) X(256)
#define CUBEDOCK_PROMOTED_WIDTHS(X) X(32) X(64) X(96) X(128)
#define CUBEDOCK_INTEGER_WIDTHS(X) X(32) X(128) X(256)
