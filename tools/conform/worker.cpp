#include "worker.hpp"

#include "cases/product.hpp"
#include "target.hpp"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <system_error>
#include <thread>
#include <utility>

namespace cubedock::conform {
namespace {

/// What the child says of a case, as one packet.
struct Reply {
  Reply() = default;
  Reply(Verdict verdict, std::string_view text, std::string_view broken = {}) : verdict(verdict) {
    detail.set(text);
    rule.set(broken);
  }

  Verdict verdict = Verdict::Passed;
  std::optional<ErrorCode> refusal;
  Trail::Text detail, rule;
};

void check_system(bool succeeded, const char* action) {
  if (!succeeded) throw std::system_error{errno, std::generic_category(), action};
}

std::shared_ptr<Trail> create_shared_trail() {
  void* page =
      mmap(nullptr, sizeof(Trail), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  check_system(page != MAP_FAILED, "cannot share memory with a child process");
  return {new (page) Trail, [](Trail* trail) { munmap(trail, sizeof(Trail)); }};
}

Reply run_case(const Case& next, const Request& request, Trail& trail,
               std::optional<Subject>& subject) try {
  trail.step.set("");
  if (!subject || subject->is_closed()) {
    subject.emplace(find_target(request), request.sample, trail);
    // With more threads than cores, a slow call would take so long as to look like a hang.
    subject->thread_count =
        std::max<std::size_t>(std::thread::hardware_concurrency() / request.jobs, 1);
    // A case must give up on a command well before it would itself be taken for hung.
    subject->patience_seconds = std::min(subject->patience_seconds, request.timeout_seconds / 10);
    check_sample(*subject);
    trail.file.set(subject->target.file);
    trail.device_name.set(subject->info.name != nullptr ? subject->info.name : "");
    trail.device.set(fmt::format("{}:{}", subject->target.table.name, subject->index));
  }
  if (next.extension != nullptr && !subject->plugin.extension(subject->device, next.extension)) {
    return {Verdict::Skipped, fmt::format("the device lacks {}", next.extension)};
  }
  next.run(*subject);
  trail.step.set("");
  subject->host.expect_no_error();
  return {};
} catch (const Skip& skip) {
  return {Verdict::Skipped, skip.reason};
} catch (const Failure& failure) {
  return {Verdict::Failed, failure.detail, failure.rule};
} catch (const Refusal& refusal) {
  Reply reply{Verdict::Failed, refusal.message};
  reply.refusal = refusal.code;
  return reply;
} catch (const std::exception& error) {
  return {Verdict::Failed, fmt::format("{} threw: {}", trail.slot.load(), error.what()),
          rules::contained};
} catch (...) {
  return {Verdict::Failed, fmt::format("{} threw", trail.slot.load()), rules::contained};
}

[[noreturn]] void serve(int socket, const Request& request, const Cases& cases, Trail& trail) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  dup2(STDERR_FILENO, STDOUT_FILENO);  // What a plugin prints is no part of the report.
  std::optional<Subject> subject;
  for (std::size_t index = 0; recv(socket, &index, sizeof index, 0) > 0;) {
    const Reply reply = run_case(cases[index], request, trail, subject);
    std::fflush(nullptr);
    send(socket, &reply, sizeof reply, MSG_NOSIGNAL);
  }
  _exit(EXIT_SUCCESS);
}

}  // namespace

Worker::Worker(const Request& request, const Cases& cases)
    : timeout_(request.timeout_seconds), trail_(create_shared_trail()) {
  std::array<int, 2> ends{};
  check_system(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) == 0,
               "cannot connect to a child process");
  std::fflush(nullptr);
  process_ = fork();
  if (process_ == 0) serve(ends[1], request, cases, *trail_);
  close(ends[1]);
  socket_ = ends[0];
  check_system(process_ > 0, "cannot start a child process");
}

Worker::~Worker() {
  if (process_ > 0) reap();
  close(socket_);
}

void Worker::begin(std::size_t index) {
  began_ = last_progress_ = Clock::now();
  // A child that has died meanwhile is found out by `collect`.
  send(socket_, &index, sizeof index, MSG_NOSIGNAL);
}

bool Worker::collect(Result& result) {
  if (!receive(result) && !notice_hang(result)) return false;
  result.seconds = std::chrono::duration<double>(Clock::now() - began_).count();
  const std::string step = trail_->step.get();
  if (result.verdict > Verdict::Skipped && !step.empty()) result.detail += "\nat " + step;
  return true;
}

bool Worker::receive(Result& result) {
  Reply reply;
  const ssize_t size = recv(socket_, &reply, sizeof reply, MSG_DONTWAIT);
  if (size < 0 && (errno == EAGAIN || errno == EINTR)) return false;
  if (size != sizeof reply) {
    const std::string end = reap();
    reply = {Verdict::Crashed, fmt::format("{} in or after {}", end, trail_->slot.load()),
             rules::contained};
  }
  result.verdict = reply.verdict;
  result.detail = reply.detail.get();
  if (!reply.rule.get().empty()) result.rule = reply.rule.get();
  if (reply.refusal) refusal_.emplace(*reply.refusal, result.detail);
  return true;
}

bool Worker::notice_hang(Result& result) {
  if (std::exchange(call_count_, trail_->call_count) != call_count_) last_progress_ = Clock::now();
  if (Clock::now() - last_progress_ < timeout_) return false;
  reap();
  result.verdict = Verdict::Hung;
  result.detail = fmt::format("nothing has happened for {} s since {} was called", timeout_.count(),
                              trail_->slot.load());
  return true;
}

std::string Worker::reap() {
  kill(process_, SIGKILL);
  int status = 0;
  waitpid(std::exchange(process_, -1), &status, 0);
  if (WIFEXITED(status)) return fmt::format("the process exited with {}", WEXITSTATUS(status));
  return fmt::format("the process got signal {} ({})", WTERMSIG(status),
                     strsignal(WTERMSIG(status)));
}

}  // namespace cubedock::conform
