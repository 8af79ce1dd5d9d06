// Names that TileLang has and tilert cannot compile. Naming one is harmless; calling it is an error with a reason.

#include "frontend/language/language.h"

namespace tilert::frontend {
namespace {

void refuse(Library& library, std::string_view names, const char* reason) {
  for (const std::string& name : split_words(names)) {
    if (library.find("T." + name) != nullptr) continue;
    library.function(name.find("Emitter") != std::string::npos ? format("T.{0} tilelang.{0}", name) : "T." + name,
                     "*arguments **keywords", [reason](Call& call) -> Value {
                       throw unsupported("tilert does not support {}", call.name).note("{}", reason);
                     });
  }
}

}  // namespace

void define_unsupported(Library& library) {
  refuse(library, "CUDASourceCodeKernel", "it needs a CUDA C++ compiler; write the function in TileLang");
  refuse(library, "tma_gather4 tma_scatter4 tma_gather4_bytes", "copy each row by itself, with T.tma_copy or T.copy");
  refuse(library,
         "ptx_mma_sm70 "
         "create_tma_descriptor tma_load",
         "tilert does not offer this instruction singly; use T.gemm, T.wgmma_gemm, T.ptx_mma or T.tma_copy");
  refuse(library, "sblock block launch_thread env_thread decl_buffer sblock_attr block_attr allocate let bind region",
         "it is part of TVM's IR; write the kernel with T.Kernel and T.alloc_*");
  refuse(library,
         "TensorCoreIntrinEmitterWithLadderTransform TensorCoreIntrinEmitterSM120 "
         "SparseTensorCoreIntrinEmitter WGMMATensorCoreIntrinEmitter TCGEN05TensorCoreIntrinEmitter",
         "use T.gemm, or TensorCoreIntrinEmitter");
  refuse(library, "call_packed_lowered call_cpacked_lowered tvm_stack_alloca",
         "it is a stage of TVM's own calls; pass the arguments straight to T.call_packed");
  refuse(library, "tvm_stack_make_shape tvm_stack_make_array tvm_struct_get tvm_struct_set",
         "it works on TVM's tensor descriptors; use T.make_tensor, and a tensor's .shape and .strides");
  refuse(library, "tvm_throw_last_error", "it belongs to TVM's host wrappers; end a launch with T.device_assert");
  refuse(library,
         "lookup_param anylist_getitem anylist_resetitem anylist_setitem_call_packed anylist_setitem_call_cpacked",
         "it reaches into TVM's modules or its virtual machine; pass tensors and scalars as parameters");
  library.property("PrimFunc.body PrimFunc.params PrimFunc.buffer_map PrimFunc.with_body", [](Call& call) -> Value {
    throw unsupported("{} is TVM's IR, which tilert has none of to read or rewrite", call.name)
        .note("return the @T.prim_func as it is");
  });
  refuse(library, "Ref PrimExpr Var StringImm PrimFunc JITFunc KernelLaunchFrame WarpSpecializeFrame",
         "it can only be a type hint");
}

}  // namespace tilert::frontend
