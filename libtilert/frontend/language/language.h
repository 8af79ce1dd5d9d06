#pragma once

// TileLang's names. Each file of this folder defines one family of them.

#include "frontend/python/library.h"

namespace tilert::frontend {

/// Python's built-ins, its standard modules and TileLang.
const Library& standard_library();

void define_decorators(Library& library);
void define_types(Library& library);
void define_casts(Library& library);
void define_launch(Library& library);
void define_storage(Library& library);
void define_loops(Library& library);
void define_copies(Library& library);
void define_wide_accesses(Library& library);
void define_scans(Library& library);
void define_reducers(Library& library);
void define_blocks(Library& library);
void define_host_values(Library& library);
void define_gemm(Library& library);
void define_compressed_gemms(Library& library);
void define_tensor_memory(Library& library);
void define_warp_mma(Library& library);
void define_tcgen05(Library& library);
void define_reductions(Library& library);
void define_atomics(Library& library);
void define_warps(Library& library);
void define_allreduce(Library& library);
void define_barriers(Library& library);
void define_flags(Library& library);
void define_asynchrony(Library& library);
void define_addresses(Library& library);
void define_instructions(Library& library);
void define_wgmma(Library& library);
void define_amd_matrix(Library& library);
void define_calls(Library& library);
void define_profiling(Library& library);
void define_roles(Library& library);
void define_clusters(Library& library);
void define_printing(Library& library);
void define_random(Library& library);
void define_scalars(Library& library);
void define_math(Library& library);
void define_layout_objects(Library& library);
void define_vectors(Library& library);
void define_layouts(Library& library);
void define_hints(Library& library);
void define_device_queries(Library& library);
/// Comes last: it gives a reason for each name that is still missing.
void define_unsupported(Library& library);

/// Makes each of `names` stand for what a file of ../modules calls by its last part.
void define_embedded(Library& library, const char* module, std::string_view names);

/// The body of a function that has no effect on what a kernel computes.
inline Value ignore(Call& /*call*/) { return {}; }

}  // namespace tilert::frontend
