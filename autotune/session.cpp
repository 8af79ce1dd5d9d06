// The search at one point.

#include <algorithm>
#include <atomic>
#include <cmath>
#include <map>
#include <set>
#include <utility>

#include "autotune/budget.h"
#include "autotune/estimate.h"
#include "autotune/identity.h"
#include "autotune/journal.h"
#include "autotune/order.h"
#include "autotune/other_sizes.h"
#include "autotune/parallel.h"
#include "autotune/point.h"
#include "autotune/race.h"
#include "autotune/request.h"
#include "autotune/screen.h"
#include "autotune/tuner.h"

namespace tilert::autotune {
namespace {

using Status = store::Trial::Status;

// Shares of the budget.
constexpr double kMostForConstraints = 0.2;
constexpr double kMostForEstimates = 0.1;
constexpr double kMostForOneCompile = 0.25;  // Before others go ahead of it.
constexpr double kMostForOtherSizes = 0.25;
constexpr double kShareOfFinal = 0.15;

}  // namespace

class Tuner::Session {
 public:
  Session(Tuner& tuner, const Point& point, const Progress& progress, const Notice& notice)
      : tuner_(tuner),
        search_(tuner.search_),
        facilities_(tuner.facilities_),
        device_(facilities_.device),
        store_(facilities_.store),
        tester_(facilities_.tester),
        builds_(tuner.builds_),
        point_(point),
        progress_(progress),
        tell_(notice ? notice : [](Severity, const std::string&) {}),
        budget_(search_, std::exchange(tuner.setup_, {})),
        tuning_{
            .problem = problem_of(search_.request),
            .sizes = sizes_at(tuner.signature_, point),
            .device_model = device_.model,
            .target = device_.target,
            .search = digest_of({tuner.question_at(point), format("{}", search_.budget.value_or(Seconds()).count())}),
            .build = std::string(compiler::build_id()),
            .multiprocessors = device_.multiprocessors},
        surroundings_(tuner.signature_, point, tuner.points_, *search_.supplied) {}

  Result run() {
    try {
      builds_.require_same_imports();
      return is_in_store() ? Result{std::move(*stored_), Result::Fate::FoundInStore} : search();
    } catch (const Overdue&) {
      if (!patience().is_past_deadline()) throw;
      throw budget_.ran_out(doing_);
    }
  }

 private:
  Result search() {
    Journal journal(store_, digest_of({tuner_.question_at(point_), tuner_.place_, device_.model, tuning_.build,
                                       search_.again ? "again" : ""}));
    if (!journal.earlier().empty())
      tell_(Severity::Note, format("resuming an interrupted search after trial {}", journal.earlier().size()));
    std::vector<store::Trial> ranking = race(journal);
    if (search_.check_other_sizes && ranking.front().status == Status::Timed) check_other_sizes(ranking);
    if (ranking.front().status != Status::Timed) patience().require();
    tuning_.trials = in_order_given(ranking);
    try {
      builds_.require_same_imports();
      require_one_passed();
    } catch (const Error&) {
      journal.discard();
      throw;
    }
    tuning_.configuration = ranking.front().configuration;
    tuning_.microseconds = ranking.front().microseconds;
    tuning_.imports = builds_.note_imports(configured(search_.request, tuning_.configuration));
    builds_.require_same_imports();

    Result::Fate fate = Result::Fate::DeviceBusy;
    if (!was_busy_)
      fate = store_ && store_->save_tuning(tuning_, facilities_.stop) ? Result::Fate::Saved : Result::Fate::NotSaved;
    if (fate != Result::Fate::NotSaved) journal.discard();
    return {std::move(tuning_), fate};
  }

  bool is_on_host() const { return device_.memory == runtime::Memory::Host; }

  bool is_in_space(const Parameters& one) const { return std::ranges::count(search_.candidates, one) > 0; }

  /// For what the search cannot do without.
  Patience patience() const { return {search_.timeout, budget_.limit(), facilities_.stop}; }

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
    doing_ = "checking the stored winner";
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
    builds_.require_same_imports();
    const bool is_gone = store_->forget_tuning(*stored_, facilities_.stop);
    tell_(Severity::Warning, format("the stored winner {} has failed, {}", name_of(trial.configuration),
                                    is_gone ? "and is no longer used" : "but could not be removed"));
    stored_.reset();
  }

  void open_device() {
    const Clock::time_point start = Clock::now();
    tester_.open({.stop = facilities_.stop});
    budget_.excuse(Clock::now() - start);
  }

  void prepare() {
    open_device();
    doing_ = "computing the reference";
    try {
      briefing_ = tester_.prepare(tuner_.subject_, point_, Rigour::Full, patience());
    } catch (const Error& error) {
      patience().require();
      if (error.code() == ErrorCode::Unsupported) throw;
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

  void prepare_helper(Tester& helper, const std::stop_token& stop) const {
    const Patience patience{.timeout = search_.timeout, .stop = stop};
    helper.prepare(tuner_.subject_, point_, Rigour::Quick, patience);
    if (!is_on_host() && helper.is_busy(patience)) fail(ErrorCode::Device, "it is busy with other work");
  }

  /// Fills in the candidates and the seeds.
  void choose_candidates() {
    const Screen screen(search_, tuner_.entry_, point_);
    Screen::Sifted sifted = screen.sift(after(Clock::now(), budget_.share(kMostForConstraints)));
    candidates_ = std::move(sifted.allowed);
    unseen_ = sifted.unseen;
    const auto seed = [&](const Parameters& configuration) {
      if (!screen.lets_through(configuration)) return;
      seeds_.insert(configuration);
      if (std::ranges::count(candidates_, configuration) == 0) candidates_.push_back(configuration);
    };
    if (stored_ && is_in_space(stored_->configuration)) seed(stored_->configuration);
    if (tuner_.defaults_) seed(*tuner_.defaults_);
  }

  std::vector<Parameters> in_order_of_promise(const std::stop_token& stop) {
    std::vector<Parameters> order = candidates_;
    const double arithmetic =
        sort_by_estimate(order, search_.request, tuning_.sizes,
                         {.deadline = after(Clock::now(), budget_.share(kMostForEstimates)), .stop = stop});
    const Target target = Target::named(device_.target);
    const double memory = memory_microseconds(bytes_at(tuner_.signature_, point_), target, device_.multiprocessors);
    if (!target.simulated && std::isfinite(arithmetic)) tuning_.roofline_microseconds = std::max(arithmetic, memory);
    if (store_)
      favour_nearby_winners(order, search_.request.parameters, tuning_.sizes,
                            store_->find_related_tunings(search_.request.entry, device_.target));
    std::ranges::stable_partition(order, [&](const Parameters& one) { return seeds_.contains(one); });
    std::ranges::stable_partition(order, [&](const Parameters& one) { return one == tuner_.defaults_; });
    return order;
  }

  /// Goes on until `is_enough`. Those that have to be cut short then go to the back.
  void compile_ahead(std::vector<Parameters>& order, const std::atomic<bool>& is_enough) {
    std::vector<uint8_t> is_slow(order.size());
    try {
      for_each_in_parallel(order.size(), [&](size_t index) {
        try {
          if (!is_enough) builds_.code_for(order[index], point_);
        } catch (const Error&) {
          return;  // Its trial will record why.
        } catch (const Interrupted&) {
          is_slow[index] = seeds_.contains(order[index]) ? 0 : 1;
        }
      });
    } catch (const Interrupted&) {  // NOLINT(bugprone-empty-catch): none would have been started any more.
    }
    for (auto index = std::ssize(order); index-- > 0;) {
      if (is_slow[index] != 0) std::rotate(order.begin() + index, order.begin() + index + 1, order.end());
    }
  }

  /// Starting a GPU and computing the reference leave the cores idle, so the first candidates compile meanwhile.
  std::vector<Parameters> order_while_preparing(bool compiles) {
    std::atomic<bool> is_prepared = false;
    std::atomic<bool> is_ordered = false;
    Background<std::vector<Parameters>> ordering([&](const std::stop_token& stop) {
      choose_candidates();
      std::vector<Parameters> order = in_order_of_promise(stop);
      is_ordered = true;
      if (compiles) compile_ahead(order, is_prepared);
      return order;
    });
    prepare();
    is_prepared = true;
    doing_ = "choosing the candidates";
    const Clock::time_point too_slow = after(Clock::now(), hold_up());
    while (!ordering.ends_within(kGlance)) {
      patience().require();
      if (is_ordered && Clock::now() >= too_slow) ordering.interrupt();
    }
    return ordering.get(patience());
  }

  Seconds hold_up() const { return budget_.for_one_compile(kMostForOneCompile); }

  Race::Rules rules_of_race(Journal& journal) {
    const size_t samples = search_.check_other_sizes ? OtherSizes::samples_in(surroundings_) : 0;
    const Seconds for_other_sizes =
        std::min(Seconds(briefing_.seconds * static_cast<double>(samples)), budget_.share(kMostForOtherSizes));
    const auto tried = [this, &journal, done = size_t{0}](const store::Trial& trial) mutable {
      journal.add(trial);
      if (progress_) progress_(trial, ++done, candidates_.size());
      forget_if_stored(trial);
    };
    return {.compiling = {.compile = [this](const Parameters& one) { return builds_.code_for(one, point_); },
                          .compilers = facilities_.compilers,
                          .hold_up = hold_up(),
                          .takes_turns = is_on_host()},
            .tried = tried,
            .device_is_host = is_on_host(),
            .patience = patience(),
            .end_of_heats = budget_.end_of(1 - kShareOfFinal, for_other_sizes),
            .end_of_final = budget_.end_of(1, for_other_sizes),
            .seeds = seeds_};
  }

  std::vector<store::Trial> race(Journal& journal) {
    Helpers helpers(facilities_, std::bind_front(&Session::prepare_helper, this), tell_);
    const std::vector<Parameters> order = order_while_preparing(!is_on_host() && journal.earlier().empty());
    if (unseen_ > 0)
      tell_(Severity::Note, format("the budget leaves no time to apply the constraints to {} candidates", unseen_));
    if (briefing_.seconds > budget_.share(0.5).count())
      tell_(Severity::Note, "making the inputs and the reference took over half of the budget");
    was_busy_ = !is_on_host() && tester_.is_busy(patience());
    doing_ = "looking for a candidate that passes";
    Race race(tester_, rules_of_race(journal), journal.earlier());
    race.run_heats(order, helpers);
    require_seeds_tried(race.ranking());
    race.run_final();
    open_device();  // Stopping a trial costs the worker.
    for (const store::Trial& trial : race.ranking()) forget_if_stored(trial);
    was_busy_ = was_busy_ || (!is_on_host() && tester_.is_busy(patience()));
    return race.ranking();
  }

  /// Or what is in use could give way to something slower.
  void require_seeds_tried(std::span<const store::Trial> trials) const {
    for (const store::Trial& trial : trials) {
      if (trial.reason != kBudgetSpent || !seeds_.contains(trial.configuration)) continue;
      throw budget_.ran_out(trial.configuration == tuner_.defaults_ ? "trying the defaults"
                                                                    : "trying the stored winner");
    }
  }

  /// The tester is prepared at `point`.
  Outcome check(const Parameters& configuration, const Point& point) {
    Outcome outcome = run_trial(tester_, [&] { return builds_.code_for(configuration, point); }, true, 0, patience());
    if (outcome.status == Status::Skipped) patience().require();
    return outcome;
  }

  /// A point at which the reference fails, or falls short, is one that the kernel was not written for.
  bool try_to_prepare(const Point& point) {
    try {
      const Briefing briefing = tester_.prepare(tuner_.subject_, point, Rigour::Quick, patience());
      return !briefing.weakness && briefing.leaves_gaps == briefing_.leaves_gaps;
    } catch (const Error& error) {
      patience().require();
      if (error.code() == ErrorCode::Unsupported) throw;
      return false;
    }
  }

  void check_other_sizes(std::vector<store::Trial>& ranking) {
    doing_ = "checking the winner at other sizes";
    const auto rejected = [&](const store::Trial& trial) {
      tell_(Severity::Note, format("{} is out, {}", name_of(trial.configuration), trial.reason));
      forget_if_stored(trial);
      has_failed_elsewhere_ = true;
    };
    const OtherSizes others(surroundings_, {std::bind_front(&Session::try_to_prepare, this),
                                            std::bind_front(&Session::check, this), rejected});
    try {
      if (others.check(ranking)) return;
    } catch (const Overdue&) {
      if (ranking.front().configuration != tuner_.defaults_) throw;
      return;  // Untuned, they serve every size already.
    }
    tell_(Severity::Warning,
          "the winner could be checked at no other size, yet serves them too; check_other_sizes = false accepts that");
  }

  std::vector<store::Trial> in_order_given(const std::vector<store::Trial>& ranking) const {
    std::map<std::reference_wrapper<const Parameters>, const store::Trial*, std::less<Parameters>> by_configuration;
    for (const store::Trial& trial : ranking) by_configuration.emplace(trial.configuration, &trial);
    std::vector<store::Trial> trials;
    for (const Parameters& candidate : candidates_) trials.push_back(*by_configuration.at(candidate));
    return trials;
  }

  /// A space of which all fail is a mistake, even if the defaults pass.
  void require_one_passed() const {
    std::span<const store::Trial> space = tuning_.trials;
    const auto has_passed = [](const store::Trial& trial) { return trial.status == Status::Timed; };
    const bool any_passed = std::ranges::any_of(space, has_passed);
    if (!is_in_space(space.back().configuration)) space = space.first(space.size() - 1);
    const auto is_in_doubt = [&](const store::Trial& one) { return has_passed(one) || one.status == Status::Skipped; };
    if (any_passed && std::ranges::any_of(space, is_in_doubt)) return;

    constexpr size_t kMostNotes = 8;
    Error error(ErrorCode::InvalidArgument,
                format("no configuration of '{}' passed, out of {}", search_.request.entry, space.size()));
    for (const store::Trial& trial : space.first(std::min(kMostNotes, space.size())))
      error.note("{}: {}: {}", name_of(trial.configuration), store::to_string(trial.status), trial.reason);
    if (has_failed_elsewhere_)
      error.note("if it is only ever launched at the tuned sizes, set check_other_sizes = false");
    throw error;
  }

  Tuner& tuner_;
  const Search& search_;
  const Facilities& facilities_;
  const runtime::DeviceProperties& device_;
  store::Store* store_;
  Tester& tester_;
  Builds& builds_;
  const Point& point_;
  const Progress& progress_;
  Notice tell_;
  Budget budget_;
  store::Tuning tuning_;
  Surroundings surroundings_;
  std::string_view doing_;              ///< For the error, should the budget run out.
  std::vector<Parameters> candidates_;  ///< In the order given, and then the defaults if the space lacks them.
  std::set<Parameters> seeds_;          ///< The defaults and the stored winner: what is in use without this search.
  size_t unseen_ = 0;
  Briefing briefing_;
  std::optional<store::Tuning> stored_;  ///< The winner that is in use until this search ends.
  bool was_busy_ = false;
  bool has_failed_elsewhere_ = false;
};

Result Tuner::tune(const Point& point, const Progress& progress, const Notice& notice) {
  return Session(*this, point, progress, notice).run();
}

}  // namespace tilert::autotune
