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

#include <algorithm>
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

// The words of type information before a table's first slot.
constexpr size_t kTypeWords = 2;

inline const void* const* TableOf(const void* object) {
  return __atomic_load_n(static_cast<const void* const* const*>(object), __ATOMIC_RELAXED);
}

// Other threads may be calling through the old table meanwhile. Either one must serve them.
inline void SetTable(void* object, const void* const* table) {
  __atomic_store_n(static_cast<const void* const**>(object), table, __ATOMIC_RELEASE);
}

template <typename Class>
size_t CountSlots() {
  struct Extended : Class {
    virtual void Next() = 0;
  };
  return SlotOf(&Extended::Next);
}

// A copy of a table of `Class`, with one function replaced. It is never freed, so objects that point to it may
// outlive their database.
template <typename Class, typename Member>
const void* const* CopyWithFunction(const void* const* table, Member member, const void* function) {
  const size_t count = kTypeWords + CountSlots<Class>();
  const void** words = new const void*[count];
  std::copy_n(table - kTypeWords, count, words);
  words[kTypeWords + SlotOf(member)] = function;
  return words + kTypeWords;
}

// Overrides one virtual function, in any number of objects whose class is exactly `Class`. They share one copy
// of its table.
template <typename Class, auto kMember>
class SharedOverride {
 public:
  // An object that has the copy already is left as it is.
  template <typename Function>
  static void GiveTo(Class* object, Function* function) {
    static const void* const* const copy =
        CopyWithFunction<Class>(original_ = TableOf(object), kMember, reinterpret_cast<const void*>(function));
    if (TableOf(object) == original_) SetTable(object, copy);
  }

  // RocksDB's own function. `Function` is the type of the one that overrides it.
  template <typename Function>
  static Function* Original(Function*) {
    return reinterpret_cast<Function*>(original_[SlotOf(kMember)]);
  }

 private:
  static inline const void* const* original_ = nullptr;
};

// A database's private table. It must outlive the database that it has been given to.
class VirtualTable {
 public:
  // Copies the database's table, and notes `owner` in the copy.
  void CopyFrom(const DBImpl* db, const void* owner) {
    const void* const* original = TableOf(db);
    words_ = {owner, original};
    // The read-only and secondary classes add no virtual function.
    words_.insert(words_.end(), original - kTypeWords, original + CountSlots<DBImpl>());
  }

  void Set(size_t slot, const void* function) { words_.at(kFirstSlot + slot) = function; }

  void GiveTo(DBImpl* db) const { SetTable(db, &words_[kFirstSlot]); }

  // These two are for a database that has been given a table.
  static const void* OwnerOf(const DBImpl* db) { return *(TableOf(db) - kFirstSlot); }
  static const void* Original(const DBImpl* db, size_t slot) {
    return static_cast<const void* const*>(*(TableOf(db) - kFirstSlot + 1))[slot];
  }

 private:
  static constexpr size_t kFirstSlot = 2 + kTypeWords;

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

  bool IsOverriddenBy(const DBImpl* db, Function function) const {
    return TableOf(db)[Slot()] == reinterpret_cast<const void*>(function);
  }

  [[gnu::always_inline]] Result Original(DBImpl* db, Arguments... arguments) const {
    const auto function = reinterpret_cast<Function>(VirtualTable::Original(db, Slot()));
    return function(db, std::forward<Arguments>(arguments)...);
  }

 private:
  size_t Slot() const { return find_slot_ ? find_slot_() : SlotOf(member_); }

  Result (DBImpl::*member_)(Arguments...) = nullptr;
  size_t (*find_slot_)() = nullptr;
};

}  // namespace skipstone
