#include "autotune/tester.h"

#include "autotune/busy.h"
#include "autotune/referee.h"

namespace tilert::autotune {
namespace {

using Status = store::Trial::Status;

class LocalTester final : public Tester {
 public:
  explicit LocalTester(std::shared_ptr<runtime::Device> device) : device_(std::move(device)) {}

  Briefing prepare(const std::shared_ptr<const Subject>& subject, const Point& point, Rigour rigour,
                   const Patience& patience) override {
    Briefing briefing;
    patience.bear_with([&] { briefing = make_reference(subject, point, rigour); });
    return briefing;
  }

  Outcome test(const Code& artifact, bool check, int launches, const Patience& /*patience*/) override {
    if (!workload_ || !reference_) bug("a test follows its preparation");
    try {
      const runtime::Kernel kernel(device_, artifact);
      if (auto difference = check ? reference_->find_difference(*workload_, kernel) : std::nullopt)
        return {Status::WrongResult, std::move(*difference)};
      return {.microseconds = launches > 0 ? workload_->time(kernel, launches) : std::vector<double>()};
    } catch (const Error& error) {
      if (error.code() == ErrorCode::DeviceLost) throw;
      return outcome_of(error, Status::Faulted);
    }
  }

  bool is_busy(const Patience& /*patience*/) override {
    if (!probe_) probe_.emplace(device_);
    return probe_->is_busy();
  }

 private:
  Briefing make_reference(const std::shared_ptr<const Subject>& subject, const Point& point, Rigour rigour) {
    reference_.reset();
    workload_.reset();
    if (subject != subject_) {
      subject_ = nullptr;
      signature_ = compiler::check(subject->reference);
      referee_.emplace(device_, subject->reference, subject->tolerance);
      subject_ = subject;
    }
    const Clock::time_point start = Clock::now() - referee_->time_compiling();
    workload_.emplace(device_, signature_, point, subject->supplied);
    if (!subject->supplied->expected.empty()) {
      reference_ = Reference(*workload_, subject->tolerance);
    } else if (rigour == Rigour::Quick) {
      reference_ = referee_->quickly(*workload_);
    } else {
      reference_ = referee_->without_delay(*workload_);
    }
    const Seconds taken = Clock::now() - referee_->time_compiling() - start;
    return {reference_->weakness(), reference_->leaves_gaps(), taken.count()};
  }

  std::shared_ptr<runtime::Device> device_;
  std::shared_ptr<const Subject> subject_;
  Signature signature_;
  std::optional<Referee> referee_;
  std::optional<Workload> workload_;
  std::optional<Reference> reference_;
  std::optional<BusyProbe> probe_;
};

}  // namespace

std::unique_ptr<Tester> local_tester(std::shared_ptr<runtime::Device> device) {
  return std::make_unique<LocalTester>(std::move(device));
}

Outcome run_trial(Tester& tester, const std::function<Code()>& code, bool check, int launches,
                  const Patience& patience) {
  Code artifact;
  try {
    patience.bear_with([&] { artifact = code(); });
    return tester.test(artifact, check, launches, patience);
  } catch (const Overdue& error) {
    return patience.is_past_deadline() ? Outcome{Status::Skipped, kBudgetSpent}
                                       : Outcome{Status::TimedOut, error.message()};
  } catch (const Error& error) {
    if (artifact || error.code() == ErrorCode::Cancelled) throw;
    return outcome_of(error, Status::CompileFailed);
  }
}

Outcome outcome_of(const Error& error, Status otherwise) {
  if (error.code() == ErrorCode::DoesNotFit) otherwise = Status::DoesNotFit;
  if (error.code() == ErrorCode::OutOfMemory) otherwise = Status::Skipped;
  return {otherwise,
          error.location() ? format("{}: {}", error.location().to_string(), error.message()) : error.message()};
}

}  // namespace tilert::autotune
