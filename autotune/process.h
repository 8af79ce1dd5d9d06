#pragma once

// A child process, and messages to and from it over a socket that is its standard input.

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "autotune/patience.h"

namespace tilert::autotune {

class Process {
 public:
  /// Its output is discarded, and a terminal's Ctrl-C does not reach it. Throws if it cannot be started.
  explicit Process(std::vector<std::string> command);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  /// Kills it.
  ~Process();

  /// Both throw Overdue or a Cancelled error when patience runs out. If the process ends they throw a KernelFault
  /// error that says how, or an OutOfMemory error if the system killed it. It is then of no more use.
  void send(std::string_view message, const Patience& patience);
  std::string receive(const Patience& patience);

 private:
  [[noreturn]] void report_end();

  int socket_ = -1;
  pid_t id_ = 0;
};

/// The child's side.
class Parent {
 public:
  /// From now on this process ends when its parent does, whatever it is doing.
  Parent();

  /// Nothing once the parent has gone.
  std::optional<std::string> receive() const;
  void send(std::string_view message) const;

 private:
  int socket_ = 0;
};

}  // namespace tilert::autotune
