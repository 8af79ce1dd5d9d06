#include "autotune/batch.h"

#include <algorithm>
#include <deque>
#include <future>
#include <mutex>

#include "autotune/tuner.h"
#include "host/thread_pool.h"

namespace tilert::autotune {
namespace {

/// Gives an error its place in the tuning file: the key that it is about, or else the kernel's `source`.
void locate_in(const KernelConfig& kernel, Error& error) {
  Location location = kernel.location;
  size_t first_mention = std::string::npos;
  for (const auto& [name, key] : kernel.name_locations) {
    const size_t mention = error.message().find(format("'{}'", name));
    if (mention >= first_mention) continue;
    first_mention = mention;
    location = key;
  }
  if (error.location() && error.location().file != location.file)
    error.note("while tuning what {} asks for", location.to_string());
  error.locate(location);
}

template <class Action>
void on_behalf_of(const KernelConfig& kernel, Action action) {
  try {
    action();
  } catch (Error& error) {
    locate_in(kernel, error);
    throw;
  }
}

class Batch {
 public:
  Batch(const Config& config, Shard shard, std::span<const Facilities> devices, const BatchListener& listener)
      : config_(config), devices_(devices), listener_(listener), tuners_(devices.size()), borrowed_(devices.size()) {
    size_t count = 0;
    for (size_t kernel = 0; kernel < config.kernels.size(); ++kernel) {
      for (const Point& point : config.kernels[kernel].points) {
        if (count++ % shard.count == shard.index) searches_.emplace_back(kernel, &point);
      }
    }
    for (size_t device = 0; device < devices.size(); ++device) {
      Model& model = model_of(device);
      if (++model.devices > std::max<size_t>(searches_.size(), 1)) {
        model.spare.push_back(device);
      } else {
        ++model.searching;
        leads_.push_back(device);
      }
    }
    for (const size_t device : leads_) make_tuners(device);
    refuse_rivals();
  }

  void run() {
    std::vector<std::future<void>> threads;
    for (const size_t device : leads_) threads.push_back(std::async(std::launch::async, &Batch::work, this, device));
    for (std::future<void>& thread : threads) thread.get();
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  struct Model {
    size_t devices = 0;
    size_t searching = 0;       ///< How many of them run searches of their own.
    std::vector<size_t> spare;  ///< Those that neither do nor are lent.
    size_t next_search = 0;
  };

  Model& model_of(size_t device) { return models_[devices_[device].device.model]; }

  void make_tuners(size_t device) {
    Facilities facilities = devices_[device];
    facilities.compilers = std::max<size_t>(runtime::usable_cpus() / leads_.size(), 1);
    facilities.borrow = std::bind_front(&Batch::lend_to, this, device);
    for (const KernelConfig& kernel : config_.kernels) {
      on_behalf_of(kernel, [&] {
        Tuner& tuner = tuners_[device].emplace_back(facilities, kernel.search);
        for (const Point& point : kernel.points) tuner.expect(point);
      });
    }
  }

  /// Each search that is under way gets its share of the spare devices.
  std::shared_ptr<const Facilities> lend_to(size_t borrower) {
    std::unique_lock lock(mutex_);
    Model& model = model_of(borrower);
    if (model.spare.empty() || (1 + borrowed_[borrower]) * model.searching >= model.devices) return nullptr;
    const size_t lent = model.spare.back();
    model.spare.pop_back();
    ++borrowed_[borrower];
    lock.unlock();
    return {&devices_[lent], [this, &model, borrower, lent](const Facilities* /*facilities*/) {
              const std::lock_guard relock(mutex_);
              model.spare.push_back(lent);
              --borrowed_[borrower];
            }};
  }

  /// Each of two different searches for one result would replace the other's, every time.
  void refuse_rivals() const {
    std::map<std::string, std::pair<std::string, Location>> first_for_place;
    for (size_t index = 0; index < config_.kernels.size(); ++index) {
      const KernelConfig& kernel = config_.kernels[index];
      const Tuner& tuner = tuners_.front()[index];
      for (const Point& point : kernel.points) {
        const std::string question = tuner.question_at(point);
        const auto& [first, location] =
            first_for_place.try_emplace(tuner.place_of(point), question, kernel.location).first->second;
        if (first == question) continue;
        throw Error(ErrorCode::InvalidArgument,
                    format("line {} tunes '{}' with the same parameters and sizes", location.line, tuner.entry()),
                    kernel.location)
            .note("only one winner is kept for those, so make one search of the two");
      }
    }
  }

  void work(size_t device) {
    std::unique_lock lock(mutex_);
    Model& model = model_of(device);
    while (model.next_search < searches_.size()) {
      const auto [kernel, point] = searches_[model.next_search++];
      Tuner& tuner = tuners_[device][kernel];
      const Errand errand{config_.kernels[kernel], tuner.entry(), *point, device};
      if (store::Store* store = devices_[device].store) store->require_writable();
      listener_.started(errand);
      lock.unlock();
      const std::exception_ptr failure = attempt(tuner, errand);
      lock.lock();
      if (!failure_) failure_ = failure;
    }
    --model.searching;
    model.spare.push_back(device);
  }

  std::exception_ptr attempt(Tuner& tuner, const Errand& errand) {
    const auto tried = [&](const store::Trial& trial, size_t done, size_t total) {
      const std::lock_guard lock(mutex_);
      listener_.tried(errand, trial, done, total);
    };
    const auto notice = [&](Severity severity, const std::string& text) {
      const std::lock_guard lock(mutex_);
      listener_.noticed(errand, severity, text);
    };
    try {
      on_behalf_of(errand.kernel, [&] {
        const Result result = tuner.tune(errand.point, tried, notice);
        const std::lock_guard lock(mutex_);
        listener_.finished(errand, result);
      });
      return nullptr;
    } catch (const Error& error) {
      const std::lock_guard lock(mutex_);
      listener_.failed(errand, error.message());
      return std::current_exception();
    }
  }

  const Config& config_;
  std::span<const Facilities> devices_;
  const BatchListener& listener_;
  std::vector<std::deque<Tuner>> tuners_;                  ///< By device and kernel.
  std::vector<std::pair<size_t, const Point*>> searches_;  ///< Each a kernel's index and one of its points.
  std::vector<size_t> leads_;  ///< The devices that start with a search. They share the cores to compile on.
  std::mutex mutex_;
  std::map<std::string, Model> models_;
  std::vector<size_t> borrowed_;  ///< By each device.
  std::exception_ptr failure_;
};

}  // namespace

void tune_batch(const Config& config, Shard shard, std::span<const Facilities> devices, const BatchListener& listener) {
  Batch(config, shard, devices, listener).run();
}

}  // namespace tilert::autotune
