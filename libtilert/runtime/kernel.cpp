#include "runtime/kernel.h"

#include <algorithm>
#include <cmath>
#include <list>
#include <optional>

#include "artifact/serialize.h"
#include "runtime/binding.h"
#include "runtime/loaded_artifact.h"
#include "support/error.h"
#include "support/numeric.h"

namespace tilert::runtime {
namespace {

std::optional<size_t> index_of(const Signature& signature, const std::string& value) {
  const auto found = std::ranges::find(signature.values, value, &Signature::Value::name);
  return found == signature.values.end() ? std::nullopt : std::optional<size_t>(found - signature.values.begin());
}

/// Sizes given by name, for the questions that are asked without arguments.
class NamedSizes {
 public:
  NamedSizes(const Signature& signature, const Sizes& sizes)
      : signature_(signature), sizes_(sizes), values_(signature.values.size()) {
    for (const auto& [name, number] : sizes) {
      const std::optional<size_t> index = index_of(signature, name);
      if (!index) {
        const std::string names = join(signature.values, ", ", [](const auto& value) { return value.name; });
        throw Error(ErrorCode::InvalidArgument, format("the kernel has no dynamic size '{}'", name))
            .note("it has {}", names.empty() ? "none" : names);
      }
      const Signature::Value& declared = signature.values[*index];
      if (number < 0 && declared.parameter < 0)
        fail(ErrorCode::InvalidArgument, "the dynamic size '{}' is {}, but may not be negative", name, number);
      if (wrap_integer(number, declared.type) != number) {
        fail(ErrorCode::InvalidArgument, "the dynamic size '{}' is {}, which does not fit its type, {}", name, number,
             declared.type.name());
      }
      values_[*index] = number;
    }
  }

  std::span<const int64_t> values() const { return values_; }

  void require(size_t value) const {
    const std::string& name = signature_.values[value].name;
    if (!sizes_.contains(name)) fail(ErrorCode::InvalidArgument, "the dynamic size '{}' has no value", name);
  }

  int64_t evaluate(const Formula& formula) const {
    for (const Formula::Step& step : formula.steps) {
      if (step.op == Formula::Op::Value) require(step.operand);
    }
    const std::optional<int64_t> result = formula.evaluate(values_);
    if (!result)
      fail(ErrorCode::InvalidArgument, "{} overflows or divides by zero at these sizes", spell(signature_, formula));
    return *result;
  }

 private:
  const Signature& signature_;
  const Sizes& sizes_;
  std::vector<int64_t> values_;
};

/// The launches that one choice serves: those nearer to its sizes than to any other's.
struct Bucket {
  struct Coordinate {
    size_t value;
    int64_t size;
  };
  const LoadedArtifact* code;
  std::vector<Coordinate> centre;

  /// The product of the ratios between the sizes, each the larger to the smaller.
  double distance(std::span<const int64_t> values) const {
    double product = 1;
    for (const auto& [value, size] : centre) {
      const double a = std::max(static_cast<double>(size), 1.0);
      const double b = std::max(static_cast<double>(values[value]), 1.0);
      product *= std::max(a, b) / std::min(a, b);
    }
    return product;
  }
};

}  // namespace

struct Kernel::Loaded {
  std::shared_ptr<Device> device;
  Signature signature;
  std::list<LoadedArtifact> artifacts;  ///< Each once, however many choices it won.
  std::vector<Bucket> buckets;          ///< By choice.

  const LoadedArtifact& load(const std::shared_ptr<const Artifact>& artifact) {
    for (const LoadedArtifact& loaded : artifacts) {
      if (&loaded.artifact() == artifact.get()) return loaded;
    }
    validate(*artifact);
    if (!takes_same_arguments(signature, artifact->signature))
      fail(ErrorCode::InvalidArgument, "the configurations of '{}' take different arguments", artifact->name);
    for (size_t index = 0; index < signature.parameters.size(); ++index)
      signature.parameters[index].is_read |= artifact->signature.parameters[index].is_read;
    return artifacts.emplace_back(*device, artifact);
  }

  size_t nearest(std::span<const int64_t> values) const {
    if (buckets.size() == 1) return 0;
    size_t best = 0;
    double least = HUGE_VAL;
    for (size_t index = 0; index < buckets.size(); ++index) {
      if (const double distance = buckets[index].distance(values); distance < least) {
        best = index;
        least = distance;
      }
    }
    return best;
  }
};

Kernel::Kernel(std::shared_ptr<Device> device, std::shared_ptr<const Artifact> artifact)
    : Kernel(std::move(device), std::vector<Choice>{{std::move(artifact), {}}}) {}

Kernel::Kernel(std::shared_ptr<Device> device, const std::vector<Choice>& choices) {
  expect(!choices.empty(), "a kernel has at least one artifact");
  auto loaded = std::make_unique<Loaded>();
  loaded->device = std::move(device);
  loaded->signature = choices.front().artifact->signature;
  for (const Choice& choice : choices) {
    Bucket bucket{&loaded->load(choice.artifact)};
    for (const auto& [name, size] : choice.sizes) {
      if (const std::optional<size_t> value = index_of(loaded->signature, name))
        bucket.centre.push_back({*value, size});
    }
    loaded->buckets.push_back(std::move(bucket));
  }
  loaded_ = std::move(loaded);
}

Kernel::Kernel(Kernel&&) noexcept = default;
Kernel& Kernel::operator=(Kernel&&) noexcept = default;
Kernel::~Kernel() = default;

const std::shared_ptr<Device>& Kernel::device() const { return loaded_->device; }
const Signature& Kernel::signature() const { return loaded_->signature; }

void Kernel::check_argument_count(size_t count) const {
  const std::vector<Signature::Parameter>& parameters = signature().parameters;
  if (count == parameters.size()) return;
  throw Error(ErrorCode::InvalidArgument,
              format("'{}' takes {} argument{}, but was given {}", loaded_->artifacts.front().artifact().name,
                     parameters.size(), parameters.size() == 1 ? "" : "s", count))
      .note("its parameters, outputs included, are ({})",
            join(parameters, ", ", [](const auto& parameter) { return parameter.name; }));
}

void Kernel::launch(std::span<const Argument> arguments, const LaunchOptions& options) const {
  check_argument_count(arguments.size());
  const Binding binding(signature(), device()->properties(), arguments);
  loaded_->buckets[loaded_->nearest(binding.values())].code->launch(binding, options);
}

size_t Kernel::choice_at(const Sizes& sizes) const {
  const NamedSizes named(signature(), sizes);
  if (loaded_->buckets.size() == 1) return 0;
  for (const Bucket& bucket : loaded_->buckets) {
    for (const Bucket::Coordinate& coordinate : bucket.centre) named.require(coordinate.value);
  }
  return loaded_->nearest(named.values());
}

size_t Kernel::workspace_bytes(const Sizes& sizes) const {
  const NamedSizes named(signature(), sizes);
  size_t most = 0;
  for (const LoadedArtifact& loaded : loaded_->artifacts) {
    for (const Variant& variant : loaded.artifact().variants) {
      size_t bytes = 0;
      for (const Formula& piece : variant.workspace) bytes = end_of_piece(bytes, named.evaluate(piece));
      most = std::max(most, bytes);
    }
  }
  return most;
}

std::vector<int64_t> evaluate(const Signature& signature, std::span<const Formula> formulas, const Sizes& sizes) {
  const NamedSizes named(signature, sizes);
  std::vector<int64_t> results;
  for (const Formula& formula : formulas) results.push_back(named.evaluate(formula));
  return results;
}

bool takes_same_arguments(const Signature& one, const Signature& other) {
  const auto same_value = [](const Signature::Value& a, const Signature::Value& b) {
    return a.name == b.name && a.type == b.type && a.parameter == b.parameter;
  };
  const auto same_parameter = [](const Signature::Parameter& a, const Signature::Parameter& b) {
    return a.type == b.type && a.is_tensor == b.is_tensor && a.shape == b.shape && a.strides == b.strides &&
           a.is_written == b.is_written;
  };
  return std::ranges::equal(one.values, other.values, same_value) &&
         std::ranges::equal(one.parameters, other.parameters, same_parameter);
}

}  // namespace tilert::runtime
