// A .npy file. Whatever is read must have the bytes that its shape and type call for.

#include <sys/mman.h>
#include <unistd.h>

#include "autotune/npy.h"
#include "fuzz/fuzz.h"

using namespace tilert;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const int file = memfd_create("fuzzed.npy", 0);
  if (ftruncate(file, 0) != 0 || pwrite(file, data, size, 0) != static_cast<ssize_t>(size))
    fuzz::found("cannot write the file");

  fuzz::accepts([&] {
    const autotune::Array array = autotune::read_npy(format("/proc/self/fd/{}", file));
    size_t bytes = array.type.bytes();
    for (const int64_t extent : array.shape) bytes *= extent;
    if (bytes != array.bytes.size()) fuzz::found("the array's shape and its bytes differ");
  });
  return 0;
}
