#include "api/device.h"

#include <algorithm>

#include "api/boundary.h"
#include "api/edition.h"
#include "cuda/cuda_device.h"
#include "hip/hip_device.h"
#include "host/cpu_device.h"

namespace tilert::api {
namespace {

/// None of a vendor's where its driver is missing, too old or cannot start. Opening "cuda" or "hip" says which.
template <class List>
std::vector<runtime::DeviceProperties> usable_among(List list) {
  std::vector<runtime::DeviceProperties> usable;
  try {
    for (const auto& gpu : list()) {
      if (!gpu.properties.target.empty()) usable.push_back(gpu.properties);
    }
  } catch (const Error&) {
    return {};
  }
  return usable;
}

std::vector<runtime::DeviceProperties> nvidia_gpus() {
  return usable_among([] { return cuda::list_gpus(cuda::Driver::open()); });
}

std::vector<runtime::DeviceProperties> amd_gpus() {
  return usable_among([] { return hip::list_gpus(hip::Runtime::open()); });
}

std::string best_device() {
  if (!nvidia_gpus().empty()) return "cuda";
  return amd_gpus().empty() ? "cpu" : "hip";
}

std::vector<runtime::DeviceProperties> list_devices() {
  std::vector<runtime::DeviceProperties> devices = nvidia_gpus();
  std::ranges::move(amd_gpus(), std::back_inserter(devices));
  devices.push_back(open_device("cpu")->properties());
  for (const std::string& name : edition::simulated_devices()) devices.push_back(open_device(name)->properties());
  return devices;
}

tilert_device_info info_of(const runtime::DeviceProperties& properties) {
  tilert_device_info info{.memory = {static_cast<int32_t>(properties.memory), properties.ordinal},
                          .multiprocessors = properties.multiprocessors,
                          .memory_bytes = properties.memory_bytes};
  properties.name.copy(info.name, sizeof info.name - 1);
  properties.model.copy(info.model, sizeof info.model - 1);
  properties.target.copy(info.target, sizeof info.target - 1);
  return info;
}

OpenDevice& opened(const tilert_device* device) { return *required(device, "device").open; }

}  // namespace

std::shared_ptr<runtime::Device> open_device(const std::string& name, void* cuda_context) {
  if (name == "auto") return open_device(cuda_context ? "cuda" : best_device(), cuda_context);
  if (name == "cuda" || name.starts_with("cuda:"))
    return cuda::open_device(cuda::Driver::open(), name, static_cast<cuda::ContextHandle>(cuda_context));
  if (cuda_context) fail(ErrorCode::InvalidArgument, "a CUDA context was given for the device '{}'", name);
  if (name == "hip" || name.starts_with("hip:")) return hip::open_device(hip::Runtime::open(), name);
  if (name == "cpu") return runtime::open_cpu_device(edition::host_loader());
  if (name.starts_with("sim:")) return edition::open_simulated_device(name);
  std::vector<std::string> names = edition::simulated_devices();
  names.insert(names.begin(), {"auto", "cpu", "cuda", "cuda:0", "hip", "hip:0"});
  throw Error(ErrorCode::NotFound, format("there is no device '{}'{}", name, did_you_mean(name, names)))
      .note("devices are named {}", join(names, ", "));
}

OpenDevice::OpenDevice(std::shared_ptr<runtime::Device> device, int64_t max_multiprocessors)
    : device_(std::move(device)), properties_(device_->properties()) {
  if (max_multiprocessors == 0 || max_multiprocessors >= properties_.multiprocessors) return;
  properties_.multiprocessors = static_cast<int32_t>(max_multiprocessors);
  properties_.model += format(" ({} multiprocessors)", max_multiprocessors);
}

compiler::Request OpenDevice::aim(compiler::Request request) const {
  request.target = properties_.target;
  request.multiprocessors = properties_.multiprocessors;
  request.assemble = device_->assembler();
  return request;
}

void* OpenDevice::allocate(size_t bytes) {
  const runtime::Allocation memory = runtime::allocate(device_, bytes);
  const std::lock_guard lock(mutex_);
  return allocations_.emplace(memory.get(), memory).first->first;
}

void OpenDevice::free(void* address) {
  std::unique_lock lock(mutex_);
  const auto freed_on_return = allocations_.extract(address);
  lock.unlock();
  if (!freed_on_return && address != nullptr)
    fail(ErrorCode::InvalidArgument, "{} is not from tilert_device_allocate on this device, or is already free",
         address);
}

}  // namespace tilert::api

using namespace tilert;
using namespace tilert::api;

uint64_t tilert_capabilities() { return edition::capabilities(); }

tilert_error* tilert_device_count(size_t* out_count) {
  return guard([&] { required(out_count, "out_count") = list_devices().size(); });
}

tilert_error* tilert_device_describe(size_t index, tilert_device_info* out_info) {
  return guard([&] { write_struct(out_info, info_of(item_at(list_devices(), index, "device"))); });
}

tilert_error* tilert_device_open(const char* name, const tilert_device_options* options, tilert_device** out_device) {
  return create(out_device, "out_device", [&] {
    const tilert_device_options given = read_struct(options, "options");
    require_not_negative(given.max_multiprocessors, "max_multiprocessors");
    return tilert_device{
        std::make_shared<OpenDevice>(open_device(name ? name : "auto", given.cuda_context), given.max_multiprocessors)};
  });
}

void tilert_device_release(tilert_device* device) { delete device; }

tilert_error* tilert_device_get_info(const tilert_device* device, tilert_device_info* out_info) {
  return guard([&] { write_struct(out_info, info_of(opened(device).properties())); });
}

tilert_error* tilert_device_allocate(tilert_device* device, size_t bytes, void** out_address) {
  return guard([&] {
    required(out_address, "out_address") = nullptr;
    *out_address = opened(device).allocate(bytes);
  });
}

tilert_error* tilert_device_deallocate(tilert_device* device, void* address) {
  return guard([&] { opened(device).free(address); });
}

tilert_error* tilert_device_copy(tilert_device* device, void* to, const void* from, size_t bytes,
                                 tilert_stream stream) {
  return guard([&] {
    if (bytes > 0 && (!to || !from)) fail(ErrorCode::InvalidArgument, "'{}' is NULL", to ? "from" : "to");
    opened(device).device()->copy(to, from, bytes, stream);
  });
}

tilert_error* tilert_device_synchronize(tilert_device* device, tilert_stream stream) {
  return guard([&] { opened(device).device()->synchronize(stream); });
}

tilert_error* tilert_device_trim(tilert_device* device) {
  return guard([&] { opened(device).device()->trim(); });
}
