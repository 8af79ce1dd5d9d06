#include "frontend/trace/dtypes.h"

#include "frontend/python/interpreter.h"
#include "frontend/python/library.h"
#include "frontend/python/operations.h"
#include "target/target.h"

namespace tilert::frontend {
namespace {

const std::map<std::string, DTypeName, std::less<>>& scalars() {
  static const auto kScalars = [] {
    std::map<std::string, DTypeName, std::less<>> all;
    const std::map<int, std::string_view> by_width{
        {4, "int4 uint4 float4_e2m1fn"},
        {6, "float6_e2m3fn float6_e3m2fn"},
        {8,
         "bool int8 uint8 float8_e4m3fn float8_e4m3 float8_e5m2 float8_e4m3fnuz float8_e5m2fnuz float8_e8m0fnu "
         "float8_e3m4 float8_e4m3b11fnuz float4_e2m1_unpacked"},
        {16, "int16 uint16 float16 bfloat16"},
        {32, "int32 uint32 float32 tfloat32"},
        {64, "int64 uint64 float64"}};
    for (const auto& [bits, names] : by_width) {
      for (const std::string& name : split_words(names)) all[name] = {name, bits};
    }
    const std::map<std::string, std::string> aliases{{"short", "int16"},   {"int", "int32"},    {"uint", "uint32"},
                                                     {"long", "int64"},    {"half", "float16"}, {"float", "float32"},
                                                     {"double", "float64"}};
    for (const auto& [alias, name] : aliases) all[alias] = all[name];
    return all;
  }();
  return kScalars;
}

}  // namespace

std::optional<DTypeName> DTypeName::parse(std::string_view name) {
  if (name == "custom[tfloat32]") name = "tfloat32";
  if (name == "custom[float4_e2m1_unpacked]8") name = "float4_e2m1_unpacked";
  if (name == "handle") name = "int64";
  for (const int lanes : {1, 2, 4, 8, 16, 32, 64}) {
    const std::string suffix = lanes == 1 ? "" : format("x{}", lanes);
    if (!name.ends_with(suffix)) continue;
    const auto found = scalars().find(name.substr(0, name.size() - suffix.size()));
    if (found != scalars().end()) return DTypeName{found->second.scalar, found->second.scalar_bits, lanes};
  }
  return std::nullopt;
}

std::vector<std::string> DTypeName::spellings() {
  std::vector<std::string> names;
  for (const auto& [name, type] : scalars()) names.push_back(name);
  return names;
}

DTypeName to_dtype_name(const Value& value, std::string_view what) {
  const Value plain = underlying(value);
  const auto* python_type = plain.as<Native>();
  if (python_type == nullptr && plain.text() == nullptr) wrong_type(plain, what, "a dtype");
  const std::string& name = python_type != nullptr ? python_type->name : *plain.text();
  if (std::optional<DTypeName> known = DTypeName::parse(name)) return *std::move(known);
  throw Exception("ValueError", with_spelling_hint(mistake("'{}' is not a dtype", name), name, DTypeName::spellings()));
}

DType to_dtype(const Value& value, std::string_view what) {
  const DTypeName name = to_dtype_name(value, what);
  if (name.scalar == "float8_e4m3") return kFloat8E4M3.with_lanes(name.lanes);
  if (name.scalar == "tfloat32") return kFloat32.with_lanes(name.lanes);
  return DType::parse(name.scalar).value().with_lanes(name.lanes);
}

DType to_device_dtype(Interpreter& in, const Value& value, std::string_view what) {
  const DType type = to_dtype(value, what);
  const bool is_fnuz = to_dtype_name(value, what).scalar == "float8_e4m3" && in.ask_device("arch").arch == "gfx942";
  return is_fnuz ? kFloat8E4M3Fnuz.with_lanes(type.lanes) : type;
}

}  // namespace tilert::frontend
