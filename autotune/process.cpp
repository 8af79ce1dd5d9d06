#include "autotune/process.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <system_error>
#include <thread>
#include <utility>

namespace tilert::autotune {
namespace {

/// Moves whole messages, each after its length. A false result means that the other side has gone.
class Transfer {
 public:
  Transfer(int socket, const Patience* patience) : socket_(socket), patience_(patience) {}

  bool send(std::string_view message) const {
    const uint64_t length = message.size();
    return move(reinterpret_cast<const char*>(&length), sizeof length) && move(message.data(), message.size());
  }

  bool receive(std::string& message) const {
    uint64_t length = 0;
    if (!move(reinterpret_cast<char*>(&length), sizeof length)) return false;
    message.resize(length);
    return move(message.data(), message.size());
  }

 private:
  ssize_t step(const char* bytes, size_t count) const {
    wait_for(POLLOUT);
    return ::send(socket_, bytes, count, MSG_DONTWAIT | MSG_NOSIGNAL);
  }

  ssize_t step(char* bytes, size_t count) const {
    wait_for(POLLIN);
    return recv(socket_, bytes, count, MSG_DONTWAIT);
  }

  template <class Byte>
  bool move(Byte* bytes, size_t count) const {
    for (size_t done = 0; done < count;) {
      const ssize_t moved = step(bytes + done, count - done);
      if (moved == 0 || (moved < 0 && errno != EAGAIN && errno != EINTR)) return false;
      done += std::max<ssize_t>(moved, 0);
    }
    return true;
  }

  void wait_for(short event) const {
    pollfd watched{socket_, event, 0};
    while (poll(&watched, 1, patience_ ? static_cast<int>(kGlance.count()) : -1) <= 0) {
      if (!patience_) continue;
      patience_->require();
      if (Clock::now() - started_ >= patience_->timeout)
        throw Overdue(ErrorCode::KernelFault, format("it did not finish within {:g} s", patience_->timeout.count()));
    }
  }

  int socket_;
  const Patience* patience_;
  Clock::time_point started_ = Clock::now();
};

/// Returns an error number. The child inherits none of the host's other files, nor its way with signals.
int spawn(pid_t& id, const std::vector<char*>& arguments, int input) noexcept {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
  for (const int output : {STDOUT_FILENO, STDERR_FILENO})
    posix_spawn_file_actions_addopen(&actions, output, "/dev/null", O_WRONLY, 0);
  posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

  const int failure = posix_spawn(&id, arguments.front(), &actions, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  return failure;
}

/// Its status, unless the host has reaped it first.
std::optional<int> reap(pid_t id) {
  int status = 0;
  while (waitpid(id, &status, 0) < 0) {
    if (errno != EINTR) return std::nullopt;
  }
  return status;
}

}  // namespace

Process::Process(std::vector<std::string> command) {
  std::vector<char*> arguments;
  for (std::string& word : command) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  std::array<int, 2> ends{-1, -1};
  const int failure =
      socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0 ? errno : spawn(id_, arguments, ends[1]);
  close(ends[1]);
  socket_ = ends[0];
  if (failure == 0) return;
  close(socket_);
  fail(ErrorCode::Io, "{}", std::generic_category().message(failure));
}

Process::~Process() {
  // Once it has been reaped, here or by a host that reaps every child, its number may be another's.
  if (id_ != 0 && waitpid(id_, nullptr, WNOHANG) == 0) {
    kill(id_, SIGKILL);
    reap(id_);
  }
  close(socket_);
}

void Process::send(std::string_view message, const Patience& patience) {
  if (!Transfer(socket_, &patience).send(message)) report_end();
}

std::string Process::receive(const Patience& patience) {
  std::string message;
  if (!Transfer(socket_, &patience).receive(message)) report_end();
  return message;
}

void Process::report_end() {
  shutdown(socket_, SHUT_RDWR);
  const std::optional<int> status = reap(std::exchange(id_, 0));
  if (!status) fail(ErrorCode::KernelFault, "its process ended");
  if (WIFEXITED(*status)) fail(ErrorCode::KernelFault, "its process ended with status {}", WEXITSTATUS(*status));
  if (WTERMSIG(*status) == SIGKILL) fail(ErrorCode::OutOfMemory, "its process was killed, as when memory runs out");
  fail(ErrorCode::KernelFault, "its process crashed: {}", strsignal(WTERMSIG(*status)));
}

Parent::Parent() {
  std::thread([socket = socket_] {
    pollfd watched{socket, POLLRDHUP, 0};
    while (poll(&watched, 1, -1) <= 0) continue;
    _exit(EXIT_SUCCESS);
  }).detach();
}

std::optional<std::string> Parent::receive() const {
  std::string message;
  return Transfer(socket_, nullptr).receive(message) ? std::optional(std::move(message)) : std::nullopt;
}

void Parent::send(std::string_view message) const { Transfer(socket_, nullptr).send(message); }

}  // namespace tilert::autotune
