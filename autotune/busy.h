#pragma once

#include <memory>
#include <optional>

#include "runtime/kernel.h"

namespace tilert::autotune {

/// Tells whether a GPU is being shared with other work, which would make any timing worthless.
class BusyProbe {
 public:
  explicit BusyProbe(std::shared_ptr<runtime::Device> device);

  bool is_busy() const;

 private:
  bool launches_wait() const;
  bool fills_are_uneven() const;

  std::shared_ptr<runtime::Device> device_;
  runtime::Kernel trifle_;
};

}  // namespace tilert::autotune
