// The adapter's check of the library's layout, to be compiled with flags that may not be the library's.
#define OS_LINUX
#define ROCKSDB_PLATFORM_POSIX
#include "src/versions/layout.cc"

extern "C" {

// Rust's side is not here.
void skipstone::skipstone_text_set(Text*, Bytes) noexcept {}

bool refused(void*, const char*) { return !skipstone::LayoutProblem().empty(); }

}  // extern "C"
