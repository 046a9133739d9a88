#include "cli/heap.h"

#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

namespace cli {

void use_huge_pages() {
  constexpr int kLargestFromHeap = 32 << 20;  // glibc maps larger blocks, whatever it is told.
  constexpr int kBlock = kLargestFromHeap / 2;
  std::array<void*, 4> blocks{};
  ::mallopt(M_MMAP_THRESHOLD, kLargestFromHeap);
  ::mallopt(M_TRIM_THRESHOLD, 2 * kBlock * static_cast<int>(blocks.size()));
  for (void*& block : blocks) block = std::aligned_alloc(::getpagesize(), kBlock);
  // The heap writes a header beside each block, which must not fill a huge page.
  for (void* block : blocks) ::madvise(block, kBlock, MADV_HUGEPAGE);
  for (void* block : blocks) std::free(block);
}

}  // namespace cli
