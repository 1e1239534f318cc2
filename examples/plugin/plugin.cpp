// A complete backend. Its device is the host: a stream is a thread, and matmul is one tiled kernel.
// To port it, replace the bodies with your driver's calls. docs/plugins.md is the guide.
#include <cubedock/plugin.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <condition_variable>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <future>
#include <mutex>
#include <numbers>
#include <thread>

namespace {

using namespace cubedock;
using std::uint64_t;

constexpr uint64_t alignment = 64;

/// The core pools memory, so this is asked for large pages, and seldom.
class Memory final : public sdk::Memory {
 public:
  explicit Memory(uint64_t size) {
    if (posix_memalign(&bytes_, alignment, size) != 0) throw std::bad_alloc{};
  }
  ~Memory() override { std::free(bytes_); }

  void* host_pointer() override { return bytes_; }

 private:
  void* bytes_ = nullptr;
};

char* pointer_to(sdk::Address address) {
  return static_cast<char*>(address.memory->host_pointer()) + address.offset;
}

struct Fence final : sdk::Fence {
  bool reached() override {
    return done.wait_for(std::chrono::seconds{0}) == std::future_status::ready;
  }
  void wait() override { done.wait(); }

  std::shared_future<void> done;
};

/// A command is queued at once and runs later, so it holds copies of all that it needs. Memory is
/// the exception: the core frees that only once the work on it has finished.
class Stream final : public sdk::Stream {
 public:
  void submit(std::function<void()> command) {
    const std::scoped_lock lock{mutex_};
    commands_.push_back(std::move(command));
    arrived_.notify_one();
  }

  void copy(sdk::Address to, sdk::Address from, uint64_t size) override {
    submit([=] { std::memcpy(pointer_to(to), pointer_to(from), size); });
  }

  std::unique_ptr<sdk::Fence> create_fence() override {
    const auto signal = std::make_shared<std::promise<void>>();
    auto fence = std::make_unique<Fence>();
    fence->done = signal->get_future();
    submit([signal] { signal->set_value(); });
    return fence;
  }

  void wait(sdk::Fence& fence) override {
    submit([done = static_cast<Fence&>(fence).done] { done.wait(); });
  }

 private:
  void serve(const std::stop_token& stop) {
    std::unique_lock lock{mutex_};
    while (arrived_.wait(lock, stop, [this] { return !commands_.empty(); })) {
      const std::function<void()> command = std::move(commands_.front());
      commands_.pop_front();
      lock.unlock();
      command();
      lock.lock();
    }
  }

  std::mutex mutex_;
  std::condition_variable_any arrived_;
  std::deque<std::function<void()>> commands_;
  std::jthread thread_{[this](const std::stop_token& stop) { serve(stop); }};
};

double activate(Activation activation, double x) {
  using std::numbers::pi, std::numbers::sqrt2;
  switch (activation) {
    case Activation::None: break;
    case Activation::Relu: return x < 0 ? 0 : x;
    case Activation::Gelu: return x * std::erfc(-x / sqrt2) / 2;
    case Activation::GeluTanh:
      return x / (1 + std::exp(-std::sqrt(8 / pi) * x * (1 + 0.044715 * x * x)));
    case Activation::Silu: return x / (1 + std::exp(-x));
  }
  return x;
}

/// One matrix of an operand's batch. Its strides may be anything, and zero where it is broadcast.
struct View {
  View(const sdk::Matrix& layout, sdk::Address address, uint64_t batch) : layout(layout) {
    if (layout.present())
      first = reinterpret_cast<float*>(pointer_to(address)) + batch * layout.batch_stride;
  }
  float& operator()(uint64_t row, uint64_t column) const {
    return first[row * layout.row_stride + column * layout.column_stride];
  }

  sdk::Matrix layout;
  float* first = nullptr;
};

constexpr uint64_t tile_m = 32, max_tile_n = 128;

void multiply_tile(const sdk::MatmulProblem& p, const sdk::MatmulArguments& x, uint64_t batch,
                   uint64_t top, uint64_t left, uint64_t tile_n) {
  const View a{p.a, x.a, batch}, b{p.b, x.b, batch}, c{p.c, x.c, batch}, d{p.d, x.d, batch};
  const View bias{p.bias, x.bias, batch};
  const uint64_t rows = std::min(tile_m, p.m - top), columns = std::min(tile_n, p.n - left);
  std::array<std::array<float, max_tile_n>, tile_m> sums{};
  std::array<float, max_tile_n> b_row{};
  for (uint64_t k = 0; k < p.k; ++k) {
    for (uint64_t j = 0; j < columns; ++j) b_row[j] = b(k, left + j);
    for (uint64_t i = 0; i < rows; ++i) {
      const float factor = a(top + i, k);
      for (uint64_t j = 0; j < columns; ++j) sums[i][j] += factor * b_row[j];
    }
  }
  for (uint64_t i = top; i < top + rows; ++i) {
    for (uint64_t j = left; j < left + columns; ++j) {
      double value = x.alpha * sums[i - top][j - left];
      if (p.c.present()) value += x.beta * c(i, j);
      if (p.bias.present()) value += bias(i, j);
      d(i, j) = static_cast<float>(activate(p.activation, value));
    }
  }
}

struct Plan final : sdk::MatmulPlan {
  Plan(const sdk::MatmulProblem& problem, uint64_t tile_n) : problem(problem), tile_n(tile_n) {}

  void run(sdk::Stream& stream, const sdk::MatmulArguments& arguments) const override {
    static_cast<Stream&>(stream).submit([p = problem, tile_n = tile_n, arguments] {
      for (uint64_t batch = 0; batch < p.batch; ++batch) {
        for (uint64_t top = 0; top < p.m; top += tile_m) {
          for (uint64_t left = 0; left < p.n; left += tile_n) {
            multiply_tile(p, arguments, batch, top, left, tile_n);
          }
        }
      }
    });
  }

  sdk::MatmulProblem problem;
  uint64_t tile_n;
};

/// The core chooses among the variants: by the config's rules, by tuning, or by these estimates.
struct TiledKernel final : sdk::MatmulKernel {
  MatmulKernelInfo info() const override {
    return {"tiled", "Tiles of D, one by one", {DType::F32}, {{"tile_n", "32 or 128 columns"}}};
  }

  std::vector<sdk::MatmulVariant> variants(const sdk::MatmulProblem& p,
                                           const Parameters& /*fixed*/) const override {
    const double seconds = 1e-9 * static_cast<double>(p.batch * p.m * p.n * p.k);
    return {{{{"tile_n", "128"}}, seconds}, {{{"tile_n", "32"}}, 1.5 * seconds}};
  }

  std::unique_ptr<sdk::MatmulPlan> create_plan(const sdk::MatmulProblem& problem,
                                               const Parameters& parameters) override {
    return std::make_unique<Plan>(problem, *sdk::find_integer(parameters, "tile_n", 1, max_tile_n));
  }
};

struct Device final : sdk::Device {
  std::unique_ptr<sdk::Memory> allocate(sdk::MemoryKind /*kind*/, uint64_t size) override {
    return std::make_unique<Memory>(size);
  }
  std::unique_ptr<sdk::Stream> create_stream() override { return std::make_unique<Stream>(); }
  sdk::MatmulKernels create_matmul_kernels() override { return {std::make_shared<TiledKernel>()}; }
};

/// Starts the driver. Where there is none, it would throw `Error(ErrorCode::Unavailable, why)`.
class Backend final : public sdk::Backend {
 public:
  Backend(sdk::Host host, const Parameters& options) {
    sdk::check_option_names(options, {"devices"});
    count_ = sdk::find_integer(options, "devices", 1, 16).value_or(1);
    host.log(LogLevel::Info, "started with " + std::to_string(count_) + " devices");
  }

  std::vector<DeviceInfo> devices() override {
    return {count_, {.name = "an example", .kind = DeviceKind::Software, .alignment = alignment}};
  }
  std::unique_ptr<sdk::Device> open(uint64_t /*index*/) override {
    return std::make_unique<Device>();
  }

 private:
  uint64_t count_;
};

}  // namespace

CUBEDOCK_PLUGIN(Backend, .name = "example", .version = "1.0")
