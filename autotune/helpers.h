#pragma once

#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <stop_token>

#include "autotune/facilities.h"
#include "autotune/patience.h"

namespace tilert::autotune {

/// The other devices of a model that a search has borrowed for its heats, each with a thread. The search never waits
/// for one to get ready, and one that fails costs it only a warning.
class Helpers {
 public:
  using Work = std::function<void(Tester& tester, const std::stop_token& stop)>;

  /// Borrows those that are free, and starts to `prepare` them.
  Helpers(const Facilities& facilities, Work prepare, Notice notice);

  /// Starts `work` on each that has become ready since the last call, and borrows any that have become free.
  void put_to(const Work& work);
  /// Waits for that work to end, and gives them all back.
  void finish();
  /// The same, but cuts the work short.
  void dismiss() { helpers_.clear(); }

 private:
  struct Helper {
    std::shared_ptr<const Facilities> facilities;
    std::optional<Background<void>> task;  ///< None once it has failed.
    bool is_at_work = false;
  };

  void recruit();
  static void start(Helper& helper, const Work& work);
  /// Waits for its task, and says so if that failed.
  bool succeeds(Helper& helper);

  const Facilities& facilities_;
  Work prepare_;
  Notice notice_;
  std::list<Helper> helpers_;
};

}  // namespace tilert::autotune
