#include "autotune/tuner.h"

#include <algorithm>
#include <cmath>
#include <exception>
#include <future>
#include <utility>

#include "autotune/candidates.h"
#include "autotune/estimate.h"
#include "autotune/identity.h"
#include "autotune/journal.h"
#include "autotune/parallel.h"
#include "autotune/point.h"
#include "autotune/race.h"
#include "autotune/request.h"
#include "autotune/surroundings.h"
#include "autotune/workload.h"
#include "compiler/large_stack.h"
#include "host/thread_pool.h"
#include "support/hash.h"

namespace tilert::autotune {
namespace {

using Status = store::Trial::Status;

/// Whether some variant takes a workload at `sizes`, whose tensors are always aligned.
bool can_run(const Artifact& artifact, const Sizes& sizes) {
  const auto holds = [&](const Constraint& constraint) {
    if (constraint.kind == Constraint::Kind::Aligned) return true;
    const int64_t value = runtime::evaluate(artifact.signature, {&constraint.value, 1}, sizes).front();
    return constraint.kind == Constraint::Kind::Multiple ? value % constraint.bound == 0 : value >= constraint.bound;
  };
  return std::ranges::any_of(artifact.variants,
                             [&](const Variant& variant) { return std::ranges::all_of(variant.constraints, holds); });
}

}  // namespace

/// The search at one point.
class Tuner::Session {
 public:
  Session(Tuner& tuner, const Point& point, const Progress& progress, const Notice& notice)
      : tuner_(tuner),
        search_(tuner.search_),
        device_(tuner.facilities_.device),
        store_(tuner.facilities_.store),
        tester_(tuner.facilities_.tester),
        point_(point),
        progress_(progress),
        notice_(notice),
        candidates_(allowed_at(point, tuner.candidates_, search_, tuner.entry_)),
        question_(tuner.question_at(point)),
        tuning_{.problem = problem_of(search_.request),
                .sizes = sizes_at(tuner.signature_, point),
                .device_model = device_.model,
                .target = device_.target,
                .search = digest_of({question_, format("{}", search_.budget.value_or(Seconds()).count())}),
                .build = std::string(compiler::build_id()),
                .multiprocessors = device_.multiprocessors},
        surroundings_(tuner.signature_, point, tuner.points_, *search_.supplied) {}

  Result run() {
    tuner_.require_same_imports();
    if (is_in_store()) return {std::move(*stored_), Result::Fate::FoundInStore};
    Journal journal(store_, journal_key());
    if (!journal.earlier().empty())
      tell(Severity::Note, format("resuming an interrupted search after trial {}", journal.earlier().size()));
    std::vector<store::Trial> ranking = race(journal);
    if (search_.check_other_sizes && ranking.front().status == Status::Timed) check_other_sizes(ranking);
    try {
      tuner_.require_same_imports();
      if (ranking.front().status != Status::Timed) throw nothing_passed(in_order_given(ranking));
    } catch (const Error&) {
      journal.discard();
      throw;
    }
    tuning_.configuration = ranking.front().configuration;
    tuning_.microseconds = ranking.front().microseconds;
    tuning_.trials = in_order_given(ranking);
    tuning_.imports = tuner_.note_imports(configured(search_.request, tuning_.configuration));
    tuner_.require_same_imports();

    Result::Fate fate = Result::Fate::DeviceBusy;
    if (!was_busy_)
      fate = store_ && store_->save_tuning(tuning_, patience().stop) ? Result::Fate::Saved : Result::Fate::NotSaved;
    if (fate != Result::Fate::NotSaved) journal.discard();
    return {std::move(tuning_), fate};
  }

 private:
  static constexpr double kShareOfEstimates = 0.1;  // Of the budget.
  static constexpr double kShareOfFinal = 0.15;
  static constexpr double kMostForOtherSizes = 0.25;
  static constexpr int64_t kFinestGranule = 8;  // Of extents, but for 1, which takes the general variant.
  static constexpr int64_t kCoarsestGranule = 256;

  bool is_on_host() const { return device_.memory == runtime::Memory::Host; }

  void tell(Severity severity, const std::string& text) const {
    if (notice_) notice_(severity, text);
  }

  Patience patience() const { return {.timeout = search_.timeout, .stop = tuner_.facilities_.stop}; }

  /// When that share of the budget will be spent, less `reserve`.
  Clock::time_point time_at(double share, Seconds reserve = {}) const {
    constexpr std::chrono::years kForever{100};
    if (!search_.budget || *search_.budget > kForever) return Clock::time_point::max();
    return started_ + std::chrono::duration_cast<Clock::duration>(*search_.budget * share - reserve);
  }

  std::string journal_key() const {
    return digest_of({question_, tuning_.problem.tokens, describe(search_.request), describe(tuner_.reference_imports_),
                      device_.model, tuning_.build, search_.again ? "again" : ""});
  }

  /// Whether it has the result of this very search. If another version of the compiler made that, it must pass again.
  bool is_in_store() {
    if (!store_) return false;
    for (store::Tuning& found : store_->find_tunings(tuning_.problem, device_.model, device_.target,
                                                     imported_tokens_check(search_.request.source))) {
      if (found.sizes == tuning_.sizes && found.device_model == device_.model) stored_ = std::move(found);
    }
    if (!stored_ || search_.again || stored_->search != tuning_.search) return false;
    if (stored_->build == tuning_.build) return true;
    prepare();
    const Outcome outcome = check(stored_->configuration, point_);
    if (outcome.status != Status::Timed) {
      forget_if_stored({stored_->configuration, outcome.status, 0, outcome.reason});
      return false;
    }
    stored_->build = tuning_.build;
    store_->confirm_tuning(*stored_);
    return true;
  }

  /// At once, since this search may never end, or find nothing to replace it.
  void forget_if_stored(const store::Trial& trial) {
    const bool is_unsound = trial.status == Status::WrongResult || trial.status == Status::Faulted;
    if (!is_unsound || !stored_ || stored_->configuration != trial.configuration) return;
    tuner_.require_same_imports();
    const bool is_gone = store_->forget_tuning(*stored_, patience().stop);
    tell(Severity::Warning, format("the stored winner {} has failed, {}", describe(trial.configuration),
                                   is_gone ? "and is no longer used" : "but could not be removed"));
    stored_.reset();
  }

  void prepare() {
    try {
      briefing_ = tester_.prepare(tuner_.subject_, point_, Purpose::Search, patience());
    } catch (Error& error) {
      if (error.code() == ErrorCode::Unsupported || error.code() == ErrorCode::Cancelled) throw;
      throw Error(error.code(), format("the reference could not be computed: {}", error.message()), error.location())
          .note("it is the plain lowering of {}", describe(tuner_.subject_->reference))
          .note("{}", error.code() == ErrorCode::OutOfMemory
                          ? "tune at smaller sizes, or raise 'memory_limit' if it is set"
                          : "'inputs' can give index tensors their values, and 'timeout' can give it longer");
    }
    if (!briefing_.weakness || search_.allow_weak_reference) return;
    throw Error(ErrorCode::InvalidArgument, format("{}, so wrong results could match it", *briefing_.weakness))
        .note("float inputs are random in [-1, 1], wide integers are 0 or 1, and a scalar that is not given is 1")
        .note("choose 'inputs' and 'args' with which the kernel does its work, or set allow_weak_reference = true");
  }

  /// Those most likely to win come first, in case the budget does not reach to all.
  std::vector<Parameters> in_order_of_promise() {
    const Target target = Target::named(device_.target);
    std::vector<Estimate> estimates(candidates_.size(), {HUGE_VAL, HUGE_VAL});
    for_each_in_parallel(candidates_.size(), [&](size_t index) {
      if ((index > 0 && Clock::now() >= time_at(kShareOfEstimates)) || tuner_.facilities_.stop.stop_requested()) return;
      try {
        const ir::Program program = trace(configured(search_.request, candidates_[index])).program;
        estimates[index] = estimate(program, tuning_.sizes, target, device_.multiprocessors);
      } catch (const Error&) {
        return;  // Its trial will record why.
      }
    });
    const double arithmetic =
        std::ranges::min(estimates, {}, &Estimate::arithmetic_microseconds).arithmetic_microseconds;
    const double memory = memory_microseconds(bytes_at(tuner_.signature_, point_), target, device_.multiprocessors);
    if (!target.simulated && std::isfinite(arithmetic)) tuning_.roofline_microseconds = std::max(arithmetic, memory);

    std::multimap<double, Parameters> by_time;
    for (size_t index = 0; index < candidates_.size(); ++index)
      by_time.emplace(estimates[index].microseconds, candidates_[index]);
    std::vector<Parameters> order;
    for (auto& [time, candidate] : by_time) order.push_back(std::move(candidate));
    if (store_)
      favour_nearby_winners(order, search_.request.parameters, tuning_.sizes,
                            store_->find_related_tunings(search_.request.entry, device_.target));
    return order;
  }

  /// Starting a GPU and computing the reference leave the cores idle, so the first candidates compile meanwhile.
  std::vector<Parameters> order_while_preparing(bool compiles) {
    const std::shared_future<void> prepared = std::async(std::launch::async, &Session::prepare, this);
    const std::vector<Parameters> order = in_order_of_promise();
    const Sizes sizes = launch_sizes(point_);
    for_each_in_parallel(compiles ? order.size() : 0, [&](size_t index) {
      if (std::shared_future(prepared).wait_for(Seconds()) == std::future_status::ready) return;
      try {
        tuner_.code_for(order[index], sizes);
      } catch (const Error&) {
        return;  // Its trial will record why.
      }
    });
    prepared.get();
    return order;
  }

  Seconds time_for_other_sizes() const {
    if (!search_.check_other_sizes || !search_.budget || !surroundings_.exist()) return {};
    const auto count = static_cast<double>(2 + surroundings_.far(kFinestGranule).size());
    return std::min(Seconds(briefing_.seconds * count), *search_.budget * kMostForOtherSizes);
  }

  std::vector<store::Trial> race(Journal& journal) {
    const std::vector<Parameters> order = order_while_preparing(!is_on_host() && journal.earlier().empty());
    if (Clock::now() > time_at(0.5) && order.size() > 1)
      tell(Severity::Note, "making the inputs and the reference took over half of the budget");
    was_busy_ = !is_on_host() && tester_.is_busy(patience());
    const auto tried = [&, done = size_t{0}](const store::Trial& trial) mutable {
      journal.add(trial);
      if (progress_) progress_(trial, ++done, order.size());
      forget_if_stored(trial);
    };
    Race::Rules rules{
        .compile = [&, sizes = launch_sizes(point_)](const Parameters& one) { return tuner_.code_for(one, sizes); },
        .tried = tried,
        .compilers = tuner_.facilities_.compilers,
        .device_is_host = is_on_host(),
        .patience = patience(),
        .end_of_heats = time_at(1 - kShareOfFinal, time_for_other_sizes())};
    rules.patience.deadline = time_at(1, time_for_other_sizes());
    Race race(tester_, std::move(rules), journal.earlier());
    race.run_heats(order);
    race.run_final();
    for (const store::Trial& trial : race.ranking()) forget_if_stored(trial);
    was_busy_ = was_busy_ || (!is_on_host() && tester_.is_busy(patience()));
    return race.ranking();
  }

  /// With the strides and the scalars that a workload chooses.
  Sizes launch_sizes(const Point& point) const { return Workload::sizes_of(tuner_.signature_, point); }

  /// The tester is prepared at `point`.
  Outcome check(const Parameters& configuration, const Point& point) {
    std::shared_ptr<const Artifact> code;
    try {
      code = tuner_.code_for(configuration, launch_sizes(point));
    } catch (const Error& error) {
      return outcome_of(error, Status::CompileFailed);
    }
    try {
      return tester_.test(code, true, 0, patience());
    } catch (const Overdue& error) {
      return {Status::TimedOut, error.message()};
    }
  }

  /// A point at which the reference fails, or falls short, is one that the kernel was not written for.
  bool try_to_prepare(const Point& point) {
    try {
      const Briefing briefing = tester_.prepare(tuner_.subject_, point, Purpose::OtherSizes, patience());
      return !briefing.weakness && briefing.leaves_gaps == briefing_.leaves_gaps;
    } catch (const Error& error) {
      if (error.code() == ErrorCode::Cancelled || error.code() == ErrorCode::Unsupported) throw;
      return false;
    }
  }

  /// Sends leaders to the back until one passes at `point`. Returns false if the kernel was not written for that.
  bool check_leader_at(const Point& point, std::vector<store::Trial>& ranking) {
    if (!try_to_prepare(point)) return false;
    while (ranking.front().status == Status::Timed) {
      const Outcome outcome = check(ranking.front().configuration, point);
      if (outcome.status == Status::Timed || outcome.status == Status::Skipped) return outcome.status == Status::Timed;
      ranking.front() = {ranking.front().configuration, outcome.status, 0,
                         format("at {}: {}", describe(point), outcome.reason)};
      tell(Severity::Note, format("{} is out, {}", describe(ranking.front().configuration), ranking.front().reason));
      forget_if_stored(ranking.front());
      std::ranges::rotate(ranking, ranking.begin() + 1);
      has_failed_elsewhere_ = true;
    }
    return true;
  }

  /// Leaves in the lead one that has passed at every other point that the kernel takes, if any has.
  void check_other_sizes(std::vector<store::Trial>& ranking) {
    std::vector<Point> taken;
    const auto visit = [&](const std::optional<Point>& point) {
      const bool is_taken = point && check_leader_at(*point, ranking);
      if (is_taken) taken.push_back(*point);
      return is_taken;
    };
    Parameters leader = ranking.front().configuration;
    visit(surroundings_.next(1));
    int64_t granule = kFinestGranule;
    while (!visit(surroundings_.next(granule)) && granule < kCoarsestGranule) granule *= 2;
    for (const Point& point : surroundings_.far(granule)) visit(point);
    if (taken.empty() && surroundings_.exist()) {
      tell(Severity::Warning,
           "the winner could be checked at no other size, yet serves them too; check_other_sizes = false accepts that");
    }
    while (ranking.front().status == Status::Timed &&
           std::exchange(leader, ranking.front().configuration) != ranking.front().configuration) {
      for (const Point& point : taken) check_leader_at(point, ranking);
    }
  }

  std::vector<store::Trial> in_order_given(const std::vector<store::Trial>& ranking) const {
    std::map<Parameters, const store::Trial*> by_configuration;
    for (const store::Trial& trial : ranking) by_configuration.emplace(trial.configuration, &trial);
    std::vector<store::Trial> trials;
    for (const Parameters& candidate : candidates_) trials.push_back(*by_configuration.at(candidate));
    return trials;
  }

  Error nothing_passed(std::span<const store::Trial> trials) const {
    constexpr size_t kMostNotes = 8;
    Error error(ErrorCode::InvalidArgument,
                format("no configuration of '{}' passed, out of {}", search_.request.entry, trials.size()));
    for (const store::Trial& trial : trials.first(std::min(kMostNotes, trials.size())))
      error.note("{}: {}: {}", describe(trial.configuration), store::to_string(trial.status), trial.reason);
    if (has_failed_elsewhere_)
      error.note("if it is only ever launched at the tuned sizes, set check_other_sizes = false");
    return error;
  }

  const Clock::time_point started_ = Clock::now();
  Tuner& tuner_;
  const Search& search_;
  const runtime::DeviceProperties& device_;
  store::Store* store_;
  Tester& tester_;
  const Point& point_;
  const Progress& progress_;
  const Notice& notice_;
  std::vector<Parameters> candidates_;
  std::string question_;
  store::Tuning tuning_;
  Briefing briefing_;
  Surroundings surroundings_;
  std::optional<store::Tuning> stored_;  ///< The winner that is in use until this search ends.
  bool was_busy_ = false;
  bool has_failed_elsewhere_ = false;
};

Tuner::Tuner(Facilities facilities, Search search) : facilities_(std::move(facilities)), search_(std::move(search)) {
  if (facilities_.compilers == 0) facilities_.compilers = runtime::usable_cpus();
  compiler::Request& request = search_.request;
  request.target = facilities_.device.target;
  request.multiprocessors = facilities_.device.multiprocessors;
  request.assemble = facilities_.assemble;
  request.general_variant = false;
  const std::vector<frontend::Entry> entries =
      compiler::Task([&] { return frontend::list_entries(request.source); }).get();
  if (request.entry.empty() && entries.size() == 1) request.entry = entries.front().name;
  if (const auto entry = std::ranges::find(entries, request.entry, &frontend::Entry::name); entry != entries.end())
    entry_ = *entry;
  candidates_ = candidates_of(search_, entry_);
  choose_reference();
  reference_imports_ = note_imports(subject_->reference);
}

void Tuner::choose_reference() {
  std::exception_ptr failure;
  for (size_t attempt = 0; attempt <= candidates_.size(); ++attempt) {
    compiler::Request request = configured(search_.request, attempt == 0 ? Parameters() : candidates_[attempt - 1]);
    request.plain = true;
    try {
      signature_ = compiler::check(request);
      subject_ = std::make_shared<Subject>(Subject{std::move(request), search_.supplied, search_.tolerance});
      return;
    } catch (const Error&) {
      // The first candidate's error says more than that of the defaults, which may only be missing.
      if (attempt == 1) failure = std::current_exception();
    }
  }
  std::rethrow_exception(failure);
}

Sizes Tuner::expect(const Point& point) {
  check_supplied(signature_, point, *search_.supplied);
  allowed_at(point, candidates_, search_, entry_);
  points_.push_back(point);
  return sizes_at(signature_, point);
}

std::string Tuner::place_of(const Point& point) const {
  const Sizes sizes = sizes_at(signature_, point);
  return digest_of({describe(search_.request), problem_of(search_.request).tokens, describe(reference_imports_),
                    describe(Point(sizes.begin(), sizes.end()))});
}

std::string Tuner::question_at(const Point& point) const {
  std::vector<std::string> texts{describe(point),
                                 format("{} {} {} {}", search_.tolerance.value_or(-1), search_.check_other_sizes,
                                        search_.timeout.count(), search_.worker_memory)};
  for (const Parameters& candidate : candidates_) texts.push_back(describe(candidate));
  for (const Condition& constraint : search_.constraints) texts.push_back(constraint.text);
  for (const auto& [name, range] : search_.supplied->ranges)
    texts.push_back(format("{} {} {}", name, range.low, range.high));
  for (const auto* arrays : {&search_.supplied->inputs, &search_.supplied->expected}) {
    for (const auto& [name, array] : *arrays) texts.insert(texts.end(), {name, digest(array.bytes)});
  }
  return digest_of(texts);
}

store::Imports Tuner::note_imports(const compiler::Request& request) {
  const store::Imports imports = imported_tokens(trace(request).manifest, request.source);
  const std::lock_guard lock(mutex_);
  imports_.insert(imports.begin(), imports.end());
  return imports;
}

void Tuner::require_same_imports() {
  const store::ImportsCheck still_hold = imported_tokens_check(search_.request.source);
  const std::lock_guard lock(mutex_);
  for (const auto& file : imports_) {
    if (still_hold({file})) continue;
    throw Error(ErrorCode::InvalidArgument,
                format("{} was edited while '{}' was being tuned, so the result is not kept",
                       file.first.empty() ? "an import" : file.first, entry()))
        .note("tune it again");
  }
}

std::shared_ptr<const Artifact> Tuner::compile(const compiler::Request& request) {
  compiler::Compiled compiled = facilities_.compile(request);
  if (!compiled.manifest.files.empty()) note_imports(request);
  return std::make_shared<Artifact>(std::move(compiled.artifact));
}

std::shared_ptr<const Artifact> Tuner::code_for(const Parameters& configuration, const Sizes& sizes) {
  std::unique_lock lock(mutex_);
  std::shared_ptr<const Artifact>& code = compiled_[configuration];
  lock.unlock();
  compiler::Request request = configured(search_.request, configuration);
  if (!code) code = compile(request);
  if (!runtime::takes_same_arguments(code->signature, signature_))
    fail(ErrorCode::InvalidArgument, "it changes the kernel's arguments, so its result cannot be checked");
  request.general_variant = true;
  if (!can_run(*code, sizes)) code = compile(request);
  return code;
}

Result Tuner::tune(const Point& point, const Progress& progress, const Notice& notice) {
  return Session(*this, point, progress, notice).run();
}

}  // namespace tilert::autotune
