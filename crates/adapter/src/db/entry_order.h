// The order of a memtable's entries under the bytewise comparator.
//
// It is the order of MemTable::KeyComparator. That one takes three calls and a thread-local counter for each
// comparison, and a search of the skip list makes about twenty.
#pragma once

#include "db/dbformat.h"
#include "rocksdb/memtablerep.h"
#include "src/ffi/bridge.h"
#include "util/coding.h"

namespace skipstone {

class BytewiseEntryOrder final : public MemTableRep::KeyComparator {
 public:
  // It is never destroyed, since a database may still be open as the process exits.
  static const BytewiseEntryOrder& Get() {
    static const auto* const order = new BytewiseEntryOrder;
    return *order;
  }

  int operator()(const char* entry, const char* other) const override {
    return Compare(GetLengthPrefixedSlice(entry), GetLengthPrefixedSlice(other));
  }

  int operator()(const char* entry, const Slice& internal_key) const override {
    return Compare(GetLengthPrefixedSlice(entry), internal_key);
  }

 private:
  // By user key, and then with the higher sequence number first. The type of an entry plays no part.
  static int Compare(const Slice& a, const Slice& b) {
    if (const int order = CompareUserKeys(ExtractUserKey(a), ExtractUserKey(b))) return order;
    const SequenceNumber of_a = GetInternalKeySeqno(a), of_b = GetInternalKeySeqno(b);
    return (of_a < of_b) - (of_a > of_b);
  }

  // Keys that differ in their first eight bytes need no call of memcmp.
  static int CompareUserKeys(const Slice& a, const Slice& b) {
    if (a.size() >= 8 && b.size() >= 8) {
      const uint64_t start_a = DecodeFixed64(a.data()), start_b = DecodeFixed64(b.data());
      if (start_a != start_b) return __builtin_bswap64(start_a) < __builtin_bswap64(start_b) ? -1 : 1;
    }
    return a.compare(b);
  }
};

}  // namespace skipstone
