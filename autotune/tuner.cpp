#include "autotune/tuner.h"

#include <algorithm>
#include <cmath>
#include <exception>

#include "autotune/candidates.h"
#include "autotune/estimate.h"
#include "autotune/identity.h"
#include "autotune/parallel.h"
#include "autotune/point.h"
#include "autotune/race.h"
#include "autotune/request.h"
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

/// A digest of all that decides which candidates pass at a point.
std::string digest_of_question(const Search& search, const Point& point, const std::vector<Parameters>& candidates) {
  std::vector<std::string> texts{describe(point),
                                 format("{} {}", search.tolerance.value_or(-1), search.check_other_sizes)};
  for (const Parameters& candidate : candidates) texts.push_back(describe(candidate));
  for (const auto& [name, range] : search.supplied->ranges)
    texts.push_back(format("{} {} {}", name, range.low, range.high));
  for (const auto* arrays : {&search.supplied->inputs, &search.supplied->expected}) {
    for (const auto& [name, array] : *arrays) texts.insert(texts.end(), {name, digest(array.bytes)});
  }
  return digest_of(texts);
}

}  // namespace

/// The search at one point.
class Tuner::Session {
 public:
  Session(Tuner& tuner, const Point& point, const Progress& progress, const Resumed& resumed)
      : tuner_(tuner),
        search_(tuner.search_),
        device_(tuner.facilities_.device),
        store_(tuner.facilities_.store),
        tester_(tuner.facilities_.tester),
        point_(point),
        progress_(progress),
        resumed_(resumed),
        candidates_(allowed_at(point, tuner.candidates_, search_, tuner.entry_)),
        question_(digest_of_question(search_, point, candidates_)),
        tuning_{.problem = problem_of(search_.request),
                .sizes = sizes_at(tuner.signature_, point),
                .device_model = device_.model,
                .target = device_.target,
                .search = digest_of({question_, format("{}", search_.budget.value_or(Seconds()).count())}),
                .build = std::string(compiler::build_id()),
                .multiprocessors = device_.multiprocessors} {}

  Result run() {
    if (std::optional<store::Tuning> found = find_in_store()) return {std::move(*found), Result::Fate::FoundInStore};
    const std::string journal = journal_key();
    std::vector<store::Trial> ranking = race(journal);
    while (ranking.front().status == Status::Timed && !holds_at_other_sizes(ranking)) continue;
    if (ranking.front().status != Status::Timed) {
      if (store_) store_->save_unfinished(journal, {});
      throw nothing_passed(in_order_given(ranking));
    }
    tuning_.configuration = ranking.front().configuration;
    tuning_.microseconds = ranking.front().microseconds;
    tuning_.trials = in_order_given(ranking);
    tuning_.imports = imports_of(tuning_.configuration);

    Result::Fate fate = Result::Fate::DeviceBusy;
    if (!was_busy_) fate = store_ && store_->save_tuning(tuning_) ? Result::Fate::Saved : Result::Fate::NotSaved;
    if (store_ && fate != Result::Fate::NotSaved) store_->save_unfinished(journal, {});
    return {std::move(tuning_), fate};
  }

 private:
  static constexpr double kShareOfEstimates = 0.1;  // Of the budget.
  static constexpr double kShareOfFinal = 0.15;

  Patience patience() const { return {.timeout = search_.timeout, .stop = tuner_.facilities_.stop}; }

  /// When that share of the budget will be spent, less `reserve`.
  Clock::time_point time_at(double share, Seconds reserve = {}) const {
    constexpr std::chrono::years kForever{100};
    if (!search_.budget || *search_.budget > kForever) return Clock::time_point::max();
    return started_ + std::chrono::duration_cast<Clock::duration>(*search_.budget * share - reserve);
  }

  store::Imports imports_of(const Parameters& configuration) const {
    return imported_tokens(trace(configured(search_.request, configuration)).manifest, search_.request.source);
  }

  std::string journal_key() const {
    const store::Imports imports = imported_tokens(trace(tuner_.subject_->reference).manifest, search_.request.source);
    return digest_of({question_, tuning_.problem.tokens, describe(search_.request), describe(imports), device_.model,
                      tuning_.build});
  }

  /// The result of this very search. If another version of the compiler made it, its winner must pass again.
  std::optional<store::Tuning> find_in_store() {
    if (!store_ || search_.again) return std::nullopt;
    for (store::Tuning& found : store_->find_tunings(tuning_.problem, device_.model, device_.target,
                                                     imported_tokens_check(search_.request.source))) {
      if (found.search != tuning_.search || found.device_model != device_.model) continue;
      if (found.build == tuning_.build) return found;
      prepare();
      if (check(found.configuration, point_).status != Status::Timed) return std::nullopt;
      found.build = tuning_.build;
      store_->confirm_tuning(found);
      return found;
    }
    return std::nullopt;
  }

  void prepare() {
    try {
      briefing_ = tester_.prepare(tuner_.subject_, point_, patience());
    } catch (Error& error) {
      if (error.code() == ErrorCode::Unsupported || error.code() == ErrorCode::Cancelled) throw;
      throw Error(error.code(), format("the reference could not be computed: {}", error.message()), error.location())
          .note("it is the plain lowering of {}", describe(tuner_.subject_->reference))
          .note("'inputs' can give index tensors their values, and 'timeout' can give it longer");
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

  std::vector<store::Trial> race(const std::string& journal) {
    const std::vector<Parameters> order = in_order_of_promise();
    const Clock::time_point before = Clock::now();
    prepare();
    if (search_.check_other_sizes && search_.supplied->inputs.empty())
      other_points_ = points_around(tuner_.signature_, point_);
    const Seconds for_other_points = (Clock::now() - before) * std::ssize(other_points_);

    std::vector<store::Trial> so_far;
    Clock::time_point last_saved = Clock::now();
    const auto save_progress = [&] {
      if (store_ && !so_far.empty()) store_->save_unfinished(journal, so_far);
      last_saved = Clock::now();
    };
    const auto tried = [&, done = size_t{0}](const store::Trial& trial) mutable {
      if (trial.status != Status::Skipped) so_far.push_back(trial);
      if (Clock::now() - last_saved >= std::chrono::seconds(1)) save_progress();
      if (progress_) progress_(trial, ++done, order.size());
    };
    Race::Rules rules{
        .compile = [&, sizes = launch_sizes(point_)](const Parameters& one) { return tuner_.code_for(one, sizes); },
        .tried = tried,
        .compilers = tuner_.facilities_.compilers,
        .device_is_host = device_.memory == runtime::Memory::Host,
        .patience = patience(),
        .end_of_heats = time_at(1 - kShareOfFinal, for_other_points)};
    rules.patience.deadline = time_at(1, for_other_points);
    const auto earlier = store_ && !search_.again ? store_->find_unfinished(journal) : std::vector<store::Trial>();
    if (resumed_ && !earlier.empty()) resumed_(earlier.size());
    Race race(tester_, std::move(rules), earlier);
    try {
      race.run_heats(order);
      race.run_final();
    } catch (...) {
      save_progress();
      throw;
    }
    was_busy_ = tester_.is_busy(patience());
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
      const Briefing briefing = tester_.prepare(tuner_.subject_, point, patience());
      return !briefing.weakness && briefing.leaves_gaps == briefing_.leaves_gaps;
    } catch (const Error& error) {
      if (error.code() == ErrorCode::Cancelled || error.code() == ErrorCode::Unsupported) throw;
      return false;
    }
  }

  /// Whether the leader passes at each of the other points. If not, it and those after it that fail too go to the back.
  bool holds_at_other_sizes(std::vector<store::Trial>& ranking) {
    const Parameters leader = ranking.front().configuration;
    for (const Point& point : other_points_) {
      if (!try_to_prepare(point)) continue;
      while (ranking.front().status == Status::Timed) {
        const Outcome outcome = check(ranking.front().configuration, point);
        if (outcome.status == Status::Timed || outcome.status == Status::Skipped) break;
        ranking.front() = {ranking.front().configuration, outcome.status, 0,
                           format("at {}: {}", describe(point), outcome.reason)};
        std::ranges::rotate(ranking, ranking.begin() + 1);
        has_failed_elsewhere_ = true;
      }
    }
    return ranking.front().configuration == leader;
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
  const Resumed& resumed_;
  std::vector<Parameters> candidates_;
  std::string question_;
  store::Tuning tuning_;
  Briefing briefing_;
  std::vector<Point> other_points_;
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

Sizes Tuner::check(const Point& point) const {
  check_supplied(signature_, point, *search_.supplied);
  allowed_at(point, candidates_, search_, entry_);
  return sizes_at(signature_, point);
}

std::shared_ptr<const Artifact> Tuner::code_for(const Parameters& configuration, const Sizes& sizes) {
  std::unique_lock lock(mutex_);
  std::shared_ptr<const Artifact>& code = compiled_[configuration];
  lock.unlock();
  compiler::Request request = configured(search_.request, configuration);
  if (!code) code = std::make_shared<Artifact>(facilities_.compile(request).artifact);
  if (!runtime::takes_same_arguments(code->signature, signature_))
    fail(ErrorCode::InvalidArgument, "it changes the kernel's arguments, so its result cannot be checked");
  request.general_variant = true;
  if (!can_run(*code, sizes)) code = std::make_shared<Artifact>(facilities_.compile(request).artifact);
  return code;
}

Result Tuner::tune(const Point& point, const Progress& progress, const Resumed& resumed) {
  return Session(*this, point, progress, resumed).run();
}

}  // namespace tilert::autotune
