#pragma once

#include "memory/storage/storage.hpp"
#include "memory/stream_progress.hpp"

#include <atomic>
#include <cstdint>
#include <deque>

namespace cubedock::detail {

class MemoryManager;
class Pool;
class SharedBytes;

/// One piece of raw memory: a page, or a range of addresses.
struct Page {
  RawMemory memory;
  std::uint64_t size = 0;
  std::uint64_t id = 0;
  /// No block at or past this offset was ever handed out.
  std::uint64_t frontier = 0;
};

/// A part of a page, live or free. A live one is the state behind a `Buffer`.
///
/// Unfinished uses stay with the memory: a new buffer inherits them as earlier writes, and the
/// ordinary ordering between streams then makes any reuse safe.
struct Block {
  Page* page = nullptr;
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
  Block* before = nullptr;  ///< Its neighbours in the page.
  Block* after = nullptr;
  Block** free_link = nullptr;  ///< What points at it in a list of free blocks.
  Block* next_free = nullptr;
  StreamId stream_id = 0;  ///< The stream that it was allocated for, and that reuses it first.
  std::uint16_t bin = 0;
  bool is_free = false;
  std::atomic<bool> is_on_host{false};  ///< The host is reading or writing it in place.

  Uses writes;  ///< Of a free block: all its uses.
  Uses reads;
  SharedBytes* shared = nullptr;  ///< Set where other blocks may stand for the same bytes.

  MemoryManager* manager = nullptr;  ///< Of its device.
  Pool* pool = nullptr;              ///< Null for a `ForeignBlock`.
  std::uint64_t requested = 0;
  std::atomic<std::uint64_t> references{0};

  [[nodiscard]] std::uint64_t end() const { return offset + size; }
  [[nodiscard]] bool is_whole_page() const { return size == page->size; }
};

/// Memory that someone else owns.
struct ForeignBlock : Block {
  ForeignBlock() = default;
  ForeignBlock(const ForeignBlock&) = delete;
  ForeignBlock& operator=(const ForeignBlock&) = delete;
  virtual ~ForeignBlock() = default;

  /// For its last `Buffer`.
  virtual void release() noexcept = 0;
};

/// Recycles blocks, so that splitting and merging allocate nothing.
class BlockSlab {
 public:
  [[nodiscard]] Block& create(Page& page, std::uint64_t offset, std::uint64_t size,
                              StreamId stream_id) {
    Block& block = spare_ != nullptr ? *spare_ : grow();
    spare_ = block.next_free;
    block.page = &page;
    block.offset = offset;
    block.size = size;
    block.before = block.after = nullptr;
    block.stream_id = stream_id;
    block.is_free = false;
    return block;
  }

  void recycle(Block& block) {
    block.writes.clear();
    block.next_free = spare_;
    spare_ = &block;
  }

 private:
  [[gnu::noinline]] Block& grow() { return blocks_.emplace_back(); }

  std::deque<Block> blocks_;
  Block* spare_ = nullptr;
};

}  // namespace cubedock::detail
