#include <utility>

#include "passes/build.h"
#include "passes/expand.h"
#include "passes/passes.h"

namespace tilert::passes {

void isolate_reductions(Context& context) {
  context.expand_each([&](Stmt stmt, Block& out) {
    const auto* original = stmt.as<Reduce>();
    if (original == nullptr) return out.push_back(std::move(stmt));

    Reduce reduce = *original;
    const bool is_local = is_private(context, stmt);
    const Scope scope = is_local ? Scope::Local : Scope::Fragment;
    std::vector<int64_t> shape = constant_extents(reduce.from);
    const auto temporary = [&](const Region& like, const char* role) {
      return Region::whole(context.temporary(like.buffer->name + role, like.buffer->type, scope, shape, stmt.location));
    };
    if (reduce.from.buffer->scope != scope || !reduce.from.is_whole()) {
      reduce.from = temporary(reduce.from, "_input");
      out.emplace_back(Copy{original->from, reduce.from});
    }
    shape[reduce.dim] = 1;
    reduce.to = temporary(reduce.to, "_result");
    reduce.clear = true;
    out.emplace_back(reduce);

    append(out, (is_local ? serial_nest : parallel)(varying_extents(reduce.to), [&](const Indices& indices) -> Block {
             const Element to = element_at(original->to, indices);
             const Expr result = load(element_at(reduce.to, indices));
             return {Store{to, original->clear ? result : join_values(reduce, load(to), result)}};
           }));
  });
}

}  // namespace tilert::passes
