// Idioms for Vulkan's C API.
#pragma once

#include <cubedock/sdk/detail/divide_up.hpp>

#include <vulkan/vulkan_core.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace cubedock::vulkan {

/// Throws the `Error` that suits a failure: "cannot <action>: <the result's name>".
void check(VkResult result, std::string_view action);

/// Throws `ErrorCode::InvalidArgument`.
[[noreturn]] void reject(const std::string& reason);

/// Runs a query that is called once for the count and once for the items.
template <class Item, class Query, class... Arguments>
std::vector<Item> enumerate(const Item& blank, Query query, Arguments... arguments) {
  std::uint32_t count = 0;
  query(arguments..., &count, nullptr);
  std::vector<Item> items(count, blank);
  query(arguments..., &count, items.data());
  items.resize(count);
  return items;
}

/// Adds `link` to the pNext chain of `head`.
template <class Head, class Link>
void chain(Head& head, Link& link) {
  link.pNext = const_cast<void*>(head.pNext);
  head.pNext = &link;
}

using sdk::detail::divide_up;

constexpr std::uint64_t round_up(std::uint64_t a, std::uint64_t b) { return divide_up(a, b) * b; }

}  // namespace cubedock::vulkan
