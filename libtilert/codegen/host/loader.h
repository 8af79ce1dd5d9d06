#pragma once

#include <memory>
#include <string_view>

#include "artifact/host_abi.h"

namespace tilert::codegen {

/// Throws an Internal error if an object that LLVM has just made calls a function that a loader may not offer.
void require_loadable(std::string_view object);

/// A host::Loader that links the object in memory. It throws an InvalidArgument error if `object` is not one.
std::unique_ptr<host::Module> load_object(std::string_view object);

}  // namespace tilert::codegen
