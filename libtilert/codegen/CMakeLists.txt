include(${PROJECT_SOURCE_DIR}/cmake/llvm.cmake)

tilert_part(codegen
  SOURCES amdgpu/amd_arithmetic.cpp amdgpu/amdgpu.cpp amdgpu/buffer_loads.cpp amdgpu/code_object.cpp amdgpu/limits.cpp
          amdgpu/encodings.cpp amdgpu/wave_instructions.cpp blame.cpp calls.cpp libraries.cpp
          arithmetic.cpp capabilities.cpp codegen.cpp conversions.cpp expressions.cpp machine.cpp memory.cpp reals.cpp
          representation.cpp statements.cpp math/circular.cpp math/directed.cpp math/exponential.cpp
          math/number.cpp math/scaling.cpp gpu_emitter.cpp
          host/host.cpp host/loader.cpp host/operands.cpp nvptx/instructions.cpp nvptx/nvptx.cpp nvptx/ptx_arithmetic.cpp
          nvptx/matrix_instructions.cpp nvptx/ptx_version.cpp nvptx/tensor_instructions.cpp
          nvptx/errata.cpp nvptx/thread_instructions.cpp
  USES artifact ir target
  LIBRARIES tilert_llvm)
set(LLVM_PACKAGE_VERSION ${LLVM_PACKAGE_VERSION} PARENT_SCOPE)
