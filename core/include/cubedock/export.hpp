#pragma once

/// Marks what the core library exports; everything else in it is hidden.
#define CUBEDOCK_API __attribute__((visibility("default")))
