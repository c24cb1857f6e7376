// Routing: a thread for each expert counts the pairs of those before it, then lists its own. One
// more thread gives the total. Each tensor is seen as one row.
#include "matrix.hpp"

extern "C" __global__ void route(Matrix ids, Matrix offsets, Matrix tokens, Matrix choices,
                                 Index pairs, Index top_k, Index experts) {
  for (Index expert = first_item(); expert <= experts; expert += item_step()) {
    Index next = 0;
    for (Index pair = 0; pair < pairs; ++pair) {
      const Index id = ids.index(0, pair);
      next += id >= 0 && id < expert;
    }
    offsets.set_index(0, expert, next);
    for (Index pair = 0; pair < pairs && expert < experts; ++pair) {
      if (ids.index(0, pair) != expert) continue;
      tokens.set_index(0, next, pair / top_k);
      choices.set_index(0, next++, pair % top_k);
    }
  }
}
