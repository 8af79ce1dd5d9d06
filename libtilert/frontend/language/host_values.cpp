// What a file may compute with torch and NumPy on its way to a kernel's constants: shapes, and the limits of types.

#include <cmath>

#include "frontend/language/language.h"
#include "frontend/python/classes.h"
#include "frontend/python/containers.h"
#include "frontend/python/modules.h"
#include "frontend/python/operations.h"
#include "frontend/trace/arithmetic.h"
#include "frontend/trace/dtypes.h"
#include "support/numeric.h"

namespace tilert::frontend {
namespace {

/// A tensor of torch's, with a shape and no elements.
class HostTensor final : public Object {
 public:
  HostTensor(std::string maker, Value shape) : shape(std::move(shape)), maker_(std::move(maker)) {}

  std::string type_name() const override { return "torch.Tensor"; }
  std::optional<Value> attribute(Interpreter& in, const std::string& name) override {
    if (name == "shape") return shape;
    if (in.library.find("torch.Tensor." + name) != nullptr) return std::nullopt;
    return in.make<External>(format("{}(...).{}", maker_, name));
  }
  Value item(Interpreter& in, const Value& /*index*/) override { return in.make<External>(maker_ + "(...)[...]"); }

  Value shape;

 private:
  std::string maker_;
};

Value make_tensor(Call& call) {
  const Values& given = call.rest.positional;
  const Values extents = given.size() == 1 && !given[0].integer() ? iterate(call.in, given[0]) : given;
  return call.in.make<HostTensor>(std::string(call.name), make_tuple(call.in, extents));
}

Value with_number(Call& call) {
  if (!call["other"].is_number()) return call.in.make<External>("torch.Tensor(...)");
  return call["self"];
}

Value limits_of(Call& call) {
  const DType type = to_device_dtype(call.in, call["dtype"], call.describe("dtype"));
  if (type.is_float() != call.name.ends_with("finfo"))
    raise("TypeError", "{} does not take {}", call.name, type.name());
  auto* limits = call.in.make<Instance>(call.in.make<Class>(std::string(call.name), Values{}));
  const auto limit = [&](bool is_highest) { return Value(limit_of(type, is_highest)).untyped(); };
  limits->attributes = {{"bits", type.bits()}, {"max", limit(true)}, {"min", limit(false)}};
  if (type.is_float()) {
    const double step = decode_float(encode_float(1, type) + 1, type) - 1;
    limits->attributes["eps"] = step;
    limits->attributes["tiny"] = limits->attributes["smallest_normal"] = decode_float(1, type) / step;
  }
  return limits;
}

}  // namespace

void define_host_values(Library& library) {
  library.function("torch.rand torch.randn torch.zeros torch.ones torch.empty", "*size **options", make_tensor);
  for (const char* name : {"add", "sub", "mul", "truediv"})
    library.function(format("torch.Tensor.__{0}__ torch.Tensor.__r{0}__", name), "self other", with_number);
  library.function("torch.Tensor.cuda torch.Tensor.to torch.Tensor.half torch.Tensor.float torch.Tensor.contiguous",
                   "self *arguments **options", [](Call& call) { return call["self"]; });
  library.function("torch.Tensor.size", "self dim?", [](Call& call) {
    const Value& shape = call.object<HostTensor>("self").shape;
    return call.has("dim") ? get_item(call.in, shape, call["dim"]) : shape;
  });
  library.function("torch.finfo torch.iinfo numpy.finfo numpy.iinfo", "dtype", limits_of);
}

}  // namespace tilert::frontend
