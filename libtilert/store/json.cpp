#include "store/json.h"

#include <utility>

namespace tilert::store {
namespace {

using nlohmann::json;

class LeafReader final : public json::json_sax_t {
 public:
  bool null() override { return add(nullptr); }
  bool boolean(bool value) override { return add(value); }
  bool number_integer(number_integer_t value) override { return add(value); }
  bool number_unsigned(number_unsigned_t value) override { return add(value); }
  bool number_float(number_float_t value, const string_t& /*text*/) override { return add(value); }
  bool string(string_t& value) override { return add(std::move(value)); }
  bool binary(binary_t& /*value*/) override { return false; }
  bool start_object(size_t /*count*/) override { return !key_; }
  bool start_array(size_t /*count*/) override { return !key_; }
  bool end_object() override { return true; }
  bool end_array() override { return true; }
  bool parse_error(size_t /*place*/, const string_t& /*token*/, const json::exception& /*why*/) override {
    return false;
  }

  bool key(string_t& name) override {
    key_ = std::move(name);
    return true;
  }

  std::vector<JsonLeaf> leaves;

 private:
  bool add(json scalar) {
    leaves.push_back({std::exchange(key_, std::nullopt), std::move(scalar)});
    return true;
  }

  std::optional<std::string> key_;
};

}  // namespace

std::optional<std::vector<JsonLeaf>> json_leaves(std::string_view text) {
  LeafReader reader;
  if (!json::sax_parse(text, &reader)) return std::nullopt;
  return std::move(reader.leaves);
}

}  // namespace tilert::store
