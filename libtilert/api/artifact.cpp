#include "api/boundary.h"
#include "api/context.h"
#include "api/kernel.h"
#include "api/source.h"
#include "artifact/serialize.h"
#include "cuda/assembler.h"

using namespace tilert;
using namespace tilert::api;

tilert_error* tilert_artifact_compile(tilert_context* context, const tilert_request* request, const char* target,
                                      tilert_artifact** out_artifact) {
  return create(out_artifact, "out_artifact", [&] {
    Request read = read_request(request);
    if (!read.pinned.empty())
      fail(ErrorCode::InvalidArgument, "an artifact is of one configuration, so give it among the defines");
    read.target = required_text(target, "target");
    read.multiprocessors = edition::usual_multiprocessors(read.target);
    read.assemble = cuda::assemble;
    const std::shared_ptr<const Artifact> artifact = required(context, "context").shared->obtain(read).artifact;
    return tilert_artifact{artifact, serialize(*artifact)};
  });
}

tilert_error* tilert_artifact_get_bytes(const tilert_artifact* artifact, const void** out_bytes, size_t* out_size) {
  return guard([&] {
    const std::string& bytes = required(artifact, "artifact").bytes;
    required(out_bytes, "out_bytes") = bytes.data();
    required(out_size, "out_size") = bytes.size();
  });
}

tilert_error* tilert_artifact_from_bytes(const void* bytes, size_t size, tilert_artifact** out_artifact) {
  return create(out_artifact, "out_artifact", [&] {
    const std::span<const char> given = required_array(static_cast<const char*>(bytes), size, "bytes");
    std::string copy(given.begin(), given.end());
    return tilert_artifact{std::make_shared<Artifact>(deserialize(copy)), std::move(copy)};
  });
}

void tilert_artifact_release(tilert_artifact* artifact) { delete artifact; }

tilert_error* tilert_kernel_from_artifact(tilert_device* device, const tilert_artifact* artifact,
                                          tilert_kernel** out_kernel) {
  return create(out_kernel, "out_kernel", [&] {
    return tilert_kernel(required(device, "device").open, {{{required(artifact, "artifact").artifact}}});
  });
}
