// With `unmodified.cc`, this makes a module that is loaded late and with local scope, as Python loads one. RocksDB
// binds to its `operator new`, whose memory no other `operator delete` can free.
#include <cstddef>
#include <cstdlib>
#include <new>

constexpr size_t kOffset = alignof(std::max_align_t);

void* operator new(size_t bytes) { return static_cast<char*>(std::calloc(bytes + kOffset, 1)) + kOffset; }
void* operator new(size_t bytes, const std::nothrow_t&) noexcept { return operator new(bytes); }
void* operator new[](size_t bytes) { return operator new(bytes); }

void operator delete(void* memory) noexcept {
  if (memory) std::free(static_cast<char*>(memory) - kOffset);
}
void operator delete(void* memory, size_t) noexcept { operator delete(memory); }
void operator delete[](void* memory) noexcept { operator delete(memory); }
void operator delete[](void* memory, size_t) noexcept { operator delete(memory); }
