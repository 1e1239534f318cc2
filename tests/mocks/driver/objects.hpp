// What a driver's handles stand for.
#pragma once

#include "driver/control.hpp"
#include "driver/failure.hpp"
#include "driver/memory.hpp"

#include <array>
#include <bit>
#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace cubedock::mock {

struct Object {
  virtual ~Object() = default;
  int device = 0;
};

struct Kernel {
  std::vector<std::uint64_t> parameter_sizes{};
  std::uint64_t max_units = 1024;
  std::uint64_t declared_shared_memory = 0;
};

struct Function final : Object {
  std::string name;
  Kernel kernel;
  unsigned code_architecture = 0;
  std::uint64_t allowed_shared_memory = 0;  ///< Beyond what it declares.
};

struct Module final : Object {
  std::map<std::string, Kernel> kernels;
  unsigned code_architecture = 0;
  std::map<std::string, Function*> functions;
};

/// A launch, or any other work.
struct Node {
  std::function<void()> work{};
  const Function* function = nullptr;
  Launch launch{};
};

/// Work in a stream. It may run once all that it follows has.
struct Command {
  std::vector<std::shared_ptr<Command>> follows;
  Node node;
  std::optional<std::chrono::steady_clock::time_point> finished_at{};
};

struct Stream final : Object {
  std::shared_ptr<Command> last;
  std::optional<std::vector<Node>> captured;
  bool is_capture_spoiled = false;
  std::uint64_t capture_id = 0;
};

struct Event final : Object {
  bool has_timing = false;
  std::shared_ptr<Command> recorded;
};

struct Graph final : Object {
  std::vector<Node> nodes;
};

struct Executable final : Object {
  std::vector<Node> nodes;
  const Node* originals = nullptr;  ///< The graph's, whose addresses are the nodes' handles.
};

/// A graph's reference calls the program's function once the graph and all its work are gone.
struct UserObject final : Object {
  std::shared_ptr<void> reference;
};

struct PhysicalHandle final : Object {
  std::shared_ptr<Physical> physical;
};

/// Gives an object's handle, as the vendor's type.
template <class Handle>
void give(Handle* handle, const Object& object) {
  *handle = std::bit_cast<Handle>(&object);
}

/// A handle is an object's address, and is checked at each use.
class Objects {
 public:
  template <class Type>
  Type& create(int device) {
    auto object = std::make_unique<Type>();
    object->device = device;
    const void* handle = object.get();
    return static_cast<Type&>(*(objects_[handle] = std::move(object)));
  }

  template <class Type>
  [[nodiscard]] Type& get(const void* handle) const {
    const auto entry = objects_.find(handle);
    auto* object = entry != objects_.end() ? dynamic_cast<Type*>(entry->second.get()) : nullptr;
    require(object != nullptr, "a handle is live, and of its kind", Status::InvalidHandle);
    return *object;
  }

  template <class Type>
  void destroy(const void* handle) {
    objects_.erase(&get<Type>(handle));
  }

  [[nodiscard]] std::uint64_t size() const { return objects_.size(); }

 private:
  std::map<const void*, std::unique_ptr<Object>> objects_;
};

}  // namespace cubedock::mock
