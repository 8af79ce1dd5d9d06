#pragma once

#include <map>
#include <string>
#include <vector>

#include "autotune/batch.h"

namespace tilert::cli {

/// Tells standard error how tuning is going. A terminal gets a bar for each device, on one line that is redrawn, under
/// the candidates that failed. Anything else gets a line for each candidate.
class ProgressDisplay {
 public:
  ProgressDisplay(std::vector<std::string> devices, bool is_terminal);

  void start(const autotune::Errand& errand);
  void notice(const autotune::Errand& errand, autotune::Severity severity, const std::string& text);
  void show(const autotune::Errand& errand, const store::Trial& trial, size_t done, size_t total);
  void finish(const autotune::Errand& errand, const autotune::Result& result);
  void fail(const autotune::Errand& errand, const std::string& why);

 private:
  struct Lane {
    std::string device;
    size_t done = 0;
    size_t total = 0;  ///< 0 while it has no bar.
    double best = 0;
    std::map<std::string, size_t> skipped;  ///< By reason.
  };

  void say(const Lane& lane, std::string_view line) const;
  void draw() const;

  std::vector<Lane> lanes_;
  bool is_terminal_;
};

}  // namespace tilert::cli
