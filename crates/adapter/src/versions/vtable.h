// Overriding virtual functions of a database that RocksDB has already made.
//
// A wrapper would not do. Transactions and indexed write batches go straight to the root database,
// and not every binding lets its pointer to the database be replaced. So the root object itself is
// pointed to a private copy of its table of virtual functions, with some entries changed.
//
// This rests on the Itanium C++ ABI, which GCC and Clang follow on every system that the build
// script accepts:
// - An object starts with a pointer to its functions. Two words of type information lie before them.
// - A pointer to a virtual member holds the function's offset in that table, plus at most one.
// - A member function is called as a plain one whose first argument is the object.
// - Functions have slots in the order of their declarations. A destructor has two, and `delete` calls
//   the second.
// - A destructor first points the object back to its own class's table.
#pragma once

#include <cstring>
#include <vector>

#include "src/ffi/bridge.h"
#include "db/db_impl/db_impl.h"

namespace skipstone {

template <typename Member>
size_t SlotOf(Member member) {
  uintptr_t offset;
  std::memcpy(&offset, &member, sizeof offset);
  return offset / sizeof(void*);
}

// It must outlive the database that it has been given to.
class VirtualTable {
 public:
  static constexpr size_t kTypeWords = 2;

  // Copies the database's table, and notes `owner` in the copy.
  void CopyFrom(const DBImpl* db, const void* owner) {
    const void* const* original = TableOf(db);
    words_ = {owner, original};
    words_.insert(words_.end(), original - kTypeWords, original + SlotOf(&Extended::Next));
  }

  void Set(size_t slot, const void* function) { words_.at(kFirstSlot + slot) = function; }

  // RocksDB's threads may be calling through the old table meanwhile. Either one serves them.
  void GiveTo(DBImpl* db) const {
    __atomic_store_n(reinterpret_cast<const void* const**>(db), &words_[kFirstSlot],
                     __ATOMIC_RELEASE);
  }

  // These two are for a database that has been given a table.
  static const void* OwnerOf(const DBImpl* db) { return *(TableOf(db) - kFirstSlot); }
  static const void* Original(const DBImpl* db, size_t slot) {
    return static_cast<const void* const*>(*(TableOf(db) - kFirstSlot + 1))[slot];
  }

 private:
  // Its new function comes just after all of DBImpl's. The read-only and secondary kinds add none.
  struct Extended : DBImpl {
    virtual void Next();
  };

  static constexpr size_t kFirstSlot = 2 + kTypeWords;

  static const void* const* TableOf(const DBImpl* db) {
    return __atomic_load_n(reinterpret_cast<const void* const* const*>(db), __ATOMIC_RELAXED);
  }

  std::vector<const void*> words_;
};

// One virtual function. The compiler checks its signature, and that of whatever overrides it.
template <typename Signature>
class Virtual;

template <typename Result, typename... Arguments>
class Virtual<Result(Arguments...)> {
 public:
  using Function = Result (*)(DBImpl*, Arguments...);

  // These are constants, since a program may open a database from a static constructor.
  explicit constexpr Virtual(Result (DBImpl::*member)(Arguments...)) : member_(member) {}
  explicit constexpr Virtual(size_t (*find_slot)()) : find_slot_(find_slot) {}

  void Override(VirtualTable& table, Function function) const {
    table.Set(Slot(), reinterpret_cast<const void*>(function));
  }

  Result Original(DBImpl* db, Arguments... arguments) const {
    const auto function = reinterpret_cast<Function>(VirtualTable::Original(db, Slot()));
    return function(db, std::forward<Arguments>(arguments)...);
  }

 private:
  size_t Slot() const { return find_slot_ ? find_slot_() : SlotOf(member_); }

  Result (DBImpl::*member_)(Arguments...) = nullptr;
  size_t (*find_slot_)() = nullptr;
};

}  // namespace skipstone
