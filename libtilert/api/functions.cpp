#include <cstddef>

#include "api/boundary.h"
#include "api/device.h"
#include "host/host_device.h"

using namespace tilert;
using namespace tilert::api;

static_assert(sizeof(tilert_packed_value) == sizeof(host::PackedValue) &&
              offsetof(tilert_packed_value, real) == offsetof(host::PackedValue, real) &&
              TILERT_PACKED_ADDRESS == static_cast<int>(host::PackedValue::Kind::Address));

namespace {

tilert_error* add_callee(tilert_device* device, const char* name, const host::Callee& callee) {
  return guard([&] {
    const OpenDevice& open = *required(device, "device").open;
    auto* on_host = dynamic_cast<runtime::HostDevice*>(open.device().get());
    if (on_host == nullptr)
      fail(ErrorCode::Unsupported, "kernels on {} cannot call functions of the host", open.properties().name);
    required(callee.code, callee.is_packed ? "callback" : "function");
    on_host->callees.add(required_text(name, "name"), callee);
  });
}

}  // namespace

tilert_error* tilert_device_register_extern(tilert_device* device, const char* name, tilert_extern_function function) {
  return add_callee(device, name, {function});
}

tilert_error* tilert_device_register_packed(tilert_device* device, const char* name, tilert_packed_callback callback,
                                            void* user_data) {
  return add_callee(device, name, {reinterpret_cast<tilert_extern_function>(callback), user_data, true});
}
