// For an operation that works along one axis, and treats all the others alike.
#pragma once

#include "execution/tensors/view.hpp"

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

namespace cubedock::detail {

/// Makes `axis` the last. The others, in which the views agree, are put into the order of the first
/// view's memory, and merged where they can be. At least one of them remains.
inline void arrange_as_rows(std::span<View* const> views, std::size_t axis) {
  const View& leader = *views.front();
  std::vector<std::size_t> order(leader.rank);
  std::iota(order.begin(), order.end(), 0);
  std::erase(order, axis);
  std::ranges::stable_sort(order, std::greater{}, [&](auto each) { return leader.strides[each]; });

  std::vector<View> given;
  for (View* view : views) {
    const View& old = given.emplace_back(*view);
    view->rank = 0;
    for (const std::size_t other : order) {
      view->shape[view->rank] = old.shape[other];
      view->strides[view->rank++] = old.strides[other];
    }
  }
  collapse(views);
  for (std::size_t i = 0; i < views.size(); ++i) {
    View& view = *views[i];
    // Any other stride would hide the alignment of a lone row.
    if (view.shape[0] == 1) view.strides[0] = 0;
    view.shape[view.rank] = given[i].shape[axis];
    view.strides[view.rank++] = given[i].strides[axis];
  }
}

}  // namespace cubedock::detail
