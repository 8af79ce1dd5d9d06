#include "tensor.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <stdexcept>

namespace tilert::device_test {
namespace {

constexpr size_t kBandBytes = 4096;
constexpr std::byte kPoison{0xff};

}  // namespace

void check(tilert_error* error) {
  const std::unique_ptr<tilert_error, void (*)(tilert_error*)> owned(error, tilert_error_free);
  if (error != nullptr) throw Failure(error);
}

std::shared_ptr<std::byte> allocate(tilert_device* device, size_t bytes) {
  void* address = nullptr;
  check(tilert_device_allocate(device, bytes, &address));
  return {static_cast<std::byte*>(address),
          [device](void* owned) { tilert_error_free(tilert_device_deallocate(device, owned)); }};
}

tilert_tensor describe_tensor(tilert_device* device, void* data, const Type& type, const Shape& shape) {
  tilert_device_info info{.struct_size = sizeof info};
  check(tilert_device_get_info(device, &info));
  return {data, info.memory, static_cast<int32_t>(shape.size()), type.dtype, shape.data()};
}

Tensor::Tensor(tilert_device* device, const Type& type, Shape shape, int64_t offset)
    : device_(device),
      type_(&type),
      shape_(std::move(shape)),
      count_(std::accumulate(shape_.begin(), shape_.end(), int64_t{1}, std::multiplies())),
      first_byte_(kBandBytes + offset * type.bytes()),
      total_bytes_(first_byte_ + count_ * type.bytes() + kBandBytes),
      memory_(allocate(device, total_bytes_)),
      tensor_(describe_tensor(device, data(), type, shape_)) {
  const std::vector<std::byte> poison(total_bytes_, kPoison);
  check(tilert_device_copy(device, memory_.get(), poison.data(), total_bytes_, 0));
}

void Tensor::write(const Values& values) {
  if (values.size() != count_) throw std::logic_error("the values do not fill the tensor");
  std::vector<std::byte> bytes(count_ * type_->bytes());
  for (size_t i = 0; i < count_; ++i) type_->encode(values[i], &bytes[i * type_->bytes()]);
  check(tilert_device_copy(device_, data(), bytes.data(), bytes.size(), 0));
}

Values Tensor::read() const {
  std::vector<std::byte> bytes(total_bytes_);
  check(tilert_device_copy(device_, bytes.data(), memory_.get(), total_bytes_, 0));
  const auto is_intact = [](const std::byte* band, size_t size) {
    return std::all_of(band, band + size, [](std::byte byte) { return byte == kPoison; });
  };
  if (!is_intact(bytes.data(), first_byte_) || !is_intact(&bytes[total_bytes_ - kBandBytes], kBandBytes))
    throw std::runtime_error("the kernel wrote outside a tensor");
  Values values(count_);
  for (size_t i = 0; i < count_; ++i) values[i] = type_->decode(&bytes[first_byte_ + i * type_->bytes()]);
  return values;
}

testing::AssertionResult Tensor::holds(const Values& expected, double tolerance) const {
  if (expected.size() != count_) throw std::logic_error("the expected values do not fill the tensor");
  constexpr size_t kMostShown = 6;
  const Values actual = read();
  testing::Message shown;
  size_t wrong = 0;
  for (size_t i = 0; i < count_; ++i) {
    const bool matches = actual[i] == expected[i] || std::abs(actual[i] - expected[i]) <= tolerance ||
                         (std::isnan(actual[i]) && std::isnan(expected[i]));
    if (!matches && ++wrong <= kMostShown)
      shown << "\n  " << describe_index(i) << " is " << actual[i] << ", not " << expected[i];
  }
  if (wrong == 0) return testing::AssertionSuccess();
  return testing::AssertionFailure() << wrong << " of " << count_ << " elements are wrong" << shown;
}

std::string Tensor::describe_index(size_t index) const {
  Shape coordinates = shape_;
  for (size_t d = shape_.size(); d-- > 0; index /= shape_[d]) coordinates[d] = static_cast<int64_t>(index % shape_[d]);
  return testing::PrintToString(coordinates);
}

}  // namespace tilert::device_test
