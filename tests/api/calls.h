#pragma once

// One right call of every function that can fail, for the tests that do the same wrong to each of them.

#include <functional>

#include "api/client.h"
#include "cuda/stand_in_driver.h"

namespace tilert::api_test {

/// Each pointer that a call needs goes through here, by the name that errors give it, and may be swapped for another.
class Tamperer {
 public:
  enum class Kind : uint8_t { Required, StructToRead, StructToFill };
  struct Pointer {
    std::string name;
    Kind kind;
    const void* address;
  };

  Tamperer() = default;
  explicit Tamperer(std::function<const void*(const Pointer&)> swap) : swap_(std::move(swap)) {}

  template <class Object>
  Object* required(const char* name, Object* object) const {
    return pass({name, Kind::Required, reinterpret_cast<const void*>(object)}, object);
  }

  /// For one that starts with `struct_size`. The library reads it if it is const, and otherwise fills it.
  template <class Struct>
  Struct* sized(const char* name, Struct* given) const {
    return pass({name, std::is_const_v<Struct> ? Kind::StructToRead : Kind::StructToFill, given}, given);
  }

 private:
  template <class Object>
  Object* pass(const Pointer& pointer, Object* object) const {
    return swap_ ? reinterpret_cast<Object*>(const_cast<void*>(swap_(pointer))) : object;
  }

  std::function<const void*(const Pointer&)> swap_;
};

struct Call {
  std::string function;
  /// It releases whatever it makes, and checks what it is given.
  std::function<tilert_error*(const Tamperer&)> make;
  int32_t usual_code = TILERT_OK;
};

/// A frozen context whose shipped store has `scale`, so that no call reaches LLVM but to load code on the CPU.
/// The parameter is the device: "cpu", or "cuda" of the stand-in driver.
class EveryCall : public Client, public testing::WithParamInterface<const char*> {
 protected:
  EveryCall();

  static bool is_on_cpu() { return std::string(GetParam()) == "cpu"; }

  std::vector<Call> calls();
  /// Gets a kernel from the context, and launches it.
  void expect_all_still_works();
  tilert_error* launch(const Tamperer& pass, const tilert_kernel* kernel) const;

  stand_in::State& driver_ = stand_in::reset();
  std::string shipped_ = scratch_.path("shipped.db");
  std::string target_;
  Kernel kernel_;
  std::shared_ptr<tilert_artifact> artifact_;
  std::shared_ptr<tilert_job> job_;

 private:
  using Search =
      std::function<tilert_error*(tilert_context*, tilert_device*, const tilert_request*, const tilert_tune_options*)>;

  std::vector<Call> calls_on_devices();
  std::vector<Call> calls_on_sources_and_artifacts();
  std::vector<Call> calls_on_kernels();
  std::vector<Call> calls_on_jobs();
  tilert_error* with_request(const Tamperer& pass,
                             const std::function<tilert_error*(const tilert_request*)>& call) const;
  tilert_error* with_search(const Tamperer& pass, const Search& call);

  tilert_memory memory_{};
  tilert_define define_{"factor", "2"};
  std::shared_ptr<tilert_context> unfrozen_ = context_with({});
  int names_registered_ = 0;
};

}  // namespace tilert::api_test
