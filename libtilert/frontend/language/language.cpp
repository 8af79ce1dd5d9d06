#include "frontend/language/language.h"

#include "frontend/python/modules.h"

namespace tilert::frontend {
namespace {

Library* make_library() {
  auto* library = new Library;
  library->module("T tilelang tvm");
  library->alias("tilelang.language T.tir T.op", "T");
  library->alias("tilelang.tvm", "tvm");
  define_embedded(
      *library, "standard",
      "itertools.combinations itertools.permutations itertools.zip_longest itertools.islice itertools.repeat "
      "itertools.pairwise itertools.starmap itertools.takewhile math.factorial math.comb math.isclose "
      "operator.itemgetter operator.attrgetter types.SimpleNamespace contextlib.nullcontext contextlib.suppress");
  for (const auto define : {
           define_builtins,
           define_string_methods,
           define_container_methods,
           define_classes,
           define_standard_modules,
           define_decorators,
           define_types,
           define_casts,
           define_launch,
           define_storage,
           define_loops,
           define_copies,
           define_wide_accesses,
           define_scans,
           define_reducers,
           define_blocks,
           define_host_values,
           define_gemm,
           define_compressed_gemms,
           define_tensor_memory,
           define_warp_mma,
           define_tcgen05,
           define_reductions,
           define_atomics,
           define_scalars,
           define_math,
           define_layout_objects,
           define_vectors,
           define_layouts,
           define_hints,
           define_device_queries,
           define_warps,
           define_allreduce,
           define_barriers,
           define_flags,
           define_asynchrony,
           define_addresses,
           define_instructions,
           define_wgmma,
           define_amd_matrix,
           define_calls,
           define_profiling,
           define_roles,
           define_clusters,
           define_printing,
           define_random,
           define_unsupported,
       }) {
    define(*library);
  }
  return library;
}

}  // namespace

void define_embedded(Library& library, const char* module, std::string_view names) {
  library.property(names, [module](Call& call) {
    return call.in.modules->embedded(module)
        .find(call.in, std::string(call.name.substr(call.name.rfind('.') + 1)))
        .value();
  });
}

const Library& standard_library() {
  // Never destroyed, since the host may exit while a thread is compiling.
  static const Library* const kLibrary = make_library();
  return *kLibrary;
}

}  // namespace tilert::frontend
