// The C++ side of the boundary with Rust. The C++ translates between RocksDB's classes and plain types,
// and leaves the decisions about filters to the engine.
//
// `generated.h` is made from the crate's Rust declarations. The functions that Rust defines are named
// skipstone_*, and those that C++ defines sk_*. Neither kind unwinds.
#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>

#include "rocksdb/db.h"
#include "rocksdb/filter_policy.h"

namespace ROCKSDB_NAMESPACE {
class ColumnFamilyData;
class DBImpl;
}  // namespace ROCKSDB_NAMESPACE

namespace skipstone {

using namespace ROCKSDB_NAMESPACE;

// The only base class of every object that Rust holds in an `Owned`.
struct OwnedByRust {
  virtual ~OwnedByRust() = default;
};

// C++ types that are opaque to Rust.
using CxxString = std::string;
using SharedExtractor = std::shared_ptr<const SliceTransform>;
struct CachePlaceholders;
struct DatabaseLog;
class DbInterceptor;
struct HeldVersion;
struct KeyScan;
struct RetainedExtractor;
struct RetainedFamily;
struct RibbonFilters;
struct StockFilterReader;
class TableFile;
struct TableSource;

// The engine's types, which are opaque here.
struct GateAnswers;
struct Installation;
struct TableShim;

// Rust's pointer types.
template <typename T>
using Box = T*;
template <typename T>
using Owned = T*;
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

// Returns whether the sink wants more.
template <typename T>
bool Give(const Sink<T>* sink, const std::type_identity_t<T>& item) {
  return sink->call(sink->state, &item);
}

// Runs `step`, and leaves its failure or exception in `error`. Returns whether it succeeded.
template <typename Step>
bool Attempt(Text* error, Step step) noexcept {
  try {
    const Status status = step();
    if (!status.ok()) skipstone_text_set(error, BytesOf(status.ToString()));
    return status.ok();
  } catch (const std::exception& exception) {
    skipstone_text_set(error, BytesOf(*exception.what() ? exception.what() : "an exception"));
  } catch (...) {
    skipstone_text_set(error, BytesOf("an unknown exception"));
  }
  return false;
}

}  // namespace skipstone
