// What the adapter calls in Rust, and the plain types that cross. The C++ only forwards: every
// decision is made in Rust.
//
// Rust's functions are named skipstone_*, and never unwind. The adapter's are named sk_*, are
// noexcept, and are declared for Rust in the module that uses them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>

#include "rocksdb/slice.h"
#include "rocksdb/status.h"

namespace skipstone {

using namespace ROCKSDB_NAMESPACE;

// Borrowed bytes.
struct Bytes {
  const char* data;
  size_t len;
};

inline Bytes BytesOf(const Slice& slice) { return {slice.data(), slice.size()}; }
inline Slice SliceOf(Bytes bytes) { return {bytes.data, bytes.len}; }

// Mirrors `Answer` in filter_block.rs.
enum class Answer : uint8_t { kUnknown, kAbsent, kMaybe, kAudit };

// Rust's types, which are opaque here.
namespace rust {
struct Text;
struct Registry;
struct Table;
struct Builder;
struct Block;
struct Gate;
struct MemtableSource;
struct MemtableFilter;
}  // namespace rust

class TableFile;

extern "C" {
void skipstone_text_set(rust::Text* text, Bytes bytes);
void skipstone_registry_release(const rust::Registry* registry);
}

using Registry = std::shared_ptr<const rust::Registry>;

// Runs `step`, and turns its failure or exception into a message for Rust.
template <typename Step>
bool Attempt(rust::Text* error, Step step) noexcept {
  try {
    const Status status = step();
    if (!status.ok()) skipstone_text_set(error, BytesOf(status.ToString()));
    return status.ok();
  } catch (const std::exception& exception) {
    skipstone_text_set(error, BytesOf(exception.what()));
    return false;
  }
}

}  // namespace skipstone
