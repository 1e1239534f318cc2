// Python objects that are let go of outside the interpreter.
#pragma once

#include <Python.h>

#include <memory>

namespace cubedock::python {

/// A reference that any thread may drop, under any lock and at any time. Dropping it never takes
/// the GIL: the object is queued, and released when Python next runs.
using Owner = std::shared_ptr<PyObject>;

/// These need the GIL.
[[nodiscard]] Owner share(PyObject* object);
void release_dropped_owners();
/// For the interpreter's exit. What is dropped later is left to the operating system, so memory
/// that a device still uses stays valid.
void abandon_owners();

}  // namespace cubedock::python
