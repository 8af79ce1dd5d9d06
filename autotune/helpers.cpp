#include "autotune/helpers.h"

#include <utility>

namespace tilert::autotune {

Helpers::Helpers(const Facilities& facilities, Work prepare, Notice notice)
    : facilities_(facilities), prepare_(std::move(prepare)), notice_(std::move(notice)) {
  recruit();
}

void Helpers::recruit() {
  while (std::shared_ptr<const Facilities> borrowed = facilities_.borrow()) {
    Helper& helper = helpers_.emplace_back();
    helper.facilities = std::move(borrowed);
    start(helper, prepare_);
  }
}

void Helpers::start(Helper& helper, const Work& work) {
  helper.task.emplace(std::bind_front(work, std::ref(helper.facilities->tester)));
}

bool Helpers::succeeds(Helper& helper) {
  try {
    helper.task->get({.stop = facilities_.stop});
    return true;
  } catch (const Error& error) {
    require_not_cancelled(facilities_.stop);
    notice_(Severity::Warning, format("{} cannot help: {}", helper.facilities->device.name, error.message()));
    helper.task.reset();
    return false;
  }
}

void Helpers::put_to(const Work& work) {
  for (Helper& helper : helpers_) {
    if (helper.is_at_work || !helper.task || !helper.task->has_ended() || !succeeds(helper)) continue;
    notice_(Severity::Note, format("{} helps with the heats", helper.facilities->device.name));
    helper.is_at_work = true;
    start(helper, work);
  }
  recruit();
}

void Helpers::finish() {
  for (Helper& helper : helpers_) {
    if (helper.task && (helper.is_at_work || helper.task->has_ended())) succeeds(helper);
  }
  dismiss();
}

}  // namespace tilert::autotune
