#include "owner.hpp"

#include <mutex>
#include <utility>
#include <vector>

namespace cubedock::python {
namespace {

class DroppedObjects {
 public:
  static DroppedObjects& instance() {
    static auto* const objects = new DroppedObjects;  // Outlives every static destructor.
    return *objects;
  }

  void add(PyObject* object) {
    const std::scoped_lock lock{mutex_};
    if (closed_) return;
    objects_.push_back(object);
    // Only the main thread runs pending calls. While it is blocked, `ReleasedGil` stands in.
    if (!scheduled_) scheduled_ = Py_AddPendingCall(&on_main_thread, this) == 0;
  }

  void release() {
    std::unique_lock lock{mutex_};
    const std::vector<PyObject*> objects = std::exchange(objects_, {});
    lock.unlock();
    for (PyObject* object : objects) Py_DecRef(object);
  }

  void close() {
    const std::scoped_lock lock{mutex_};
    closed_ = true;
    objects_.clear();
  }

 private:
  static int on_main_thread(void* self) {
    auto& dropped = *static_cast<DroppedObjects*>(self);
    {
      const std::scoped_lock lock{dropped.mutex_};
      dropped.scheduled_ = false;
    }
    dropped.release();
    return 0;
  }

  std::mutex mutex_;
  std::vector<PyObject*> objects_;
  bool scheduled_ = false;
  bool closed_ = false;
};

}  // namespace

Owner share(PyObject* object) {
  Py_IncRef(object);
  return {object, [](PyObject* dropped) { DroppedObjects::instance().add(dropped); }};
}

void release_dropped_owners() { DroppedObjects::instance().release(); }

void abandon_owners() { DroppedObjects::instance().close(); }

}  // namespace cubedock::python
