// The boundary with Rust. The C++ only forwards: every decision is made in Rust.
//
// The functions and plain types are declared in Rust, and `generated.h` is made from that, so a
// definition that disagrees does not compile. Rust's functions are named skipstone_*, and the
// adapter's sk_*. Neither kind unwinds.
#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>

#include "rocksdb/db.h"
#include "rocksdb/filter_policy.h"

namespace ROCKSDB_NAMESPACE {
class ColumnFamilyData;
}

namespace skipstone {

using namespace ROCKSDB_NAMESPACE;

// The adapter's types, which are opaque to Rust.
using SharedCache = std::shared_ptr<Cache>;
using SharedExtractor = std::shared_ptr<const SliceTransform>;
struct CacheCharge;
struct HeldVersion;
struct KeyScan;
class Layer;
class TableFile;
struct TableSource;

// Rust's types, which are opaque here.
struct Installation;
struct Keepsake;
struct MemtableFilter;
struct TableHold;
template <typename T>
using Box = T*;
template <typename Pointer>
using Option = Pointer;

#include "generated.h"

using SharedInstallation = std::shared_ptr<const Installation>;

// Takes over a reference that Rust has given.
inline SharedInstallation Adopt(const Installation* owned) {
  return {owned, skipstone_installation_release};
}

inline Bytes BytesOf(const Slice& slice) {
  return {reinterpret_cast<const uint8_t*>(slice.data()), slice.size()};
}

inline Slice SliceOf(Bytes bytes) { return {reinterpret_cast<const char*>(bytes.data), bytes.len}; }

// Slices, for Rust to read in place.
inline const Bytes* AsBytes(const Slice* slices) {
  static_assert(sizeof(Slice) == sizeof(Bytes) && offsetof(Slice, size_) == offsetof(Bytes, len));
  return reinterpret_cast<const Bytes*>(slices);
}

// Runs `step`, and turns its failure or exception into a message for Rust.
template <typename Step>
bool Attempt(Text* error, Step step) noexcept {
  try {
    const Status status = step();
    if (!status.ok()) skipstone_text_set(error, BytesOf(status.ToString()));
    return status.ok();
  } catch (const std::exception& exception) {
    skipstone_text_set(error, BytesOf(exception.what()));
  } catch (...) {
    skipstone_text_set(error, BytesOf("an unknown exception"));
  }
  return false;
}

}  // namespace skipstone
