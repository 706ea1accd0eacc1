// The adapter's classes have RTTI, so that a program can `dynamic_cast` a listener, a factory or an
// iterator of ours. That RTTI refers to the RTTI of each base class, which a RocksDB built without it
// lacks. So those references are weak, and are null there, where nothing can use them.
#include <typeinfo>

#include "db/log_reader.h"

#ifdef __ELF__
#define SKIPSTONE_WEAK_RTTI(mangled_name) asm(".weak _ZTIN7rocksdb" #mangled_name "E")
SKIPSTONE_WEAK_RTTI(22BlockBasedTableFactory);
SKIPSTONE_WEAK_RTTI(22ColumnFamilyHandleImpl);
SKIPSTONE_WEAK_RTTI(12Customizable);
SKIPSTONE_WEAK_RTTI(6DBImpl);
SKIPSTONE_WEAK_RTTI(10EnvWrapper);
SKIPSTONE_WEAK_RTTI(13EventListener);
SKIPSTONE_WEAK_RTTI(17FilterBitsBuilder);
SKIPSTONE_WEAK_RTTI(16FilterBitsReader);
SKIPSTONE_WEAK_RTTI(17FilterBlockReader);
SKIPSTONE_WEAK_RTTI(12FilterPolicy);
SKIPSTONE_WEAK_RTTI(8Iterator);
SKIPSTONE_WEAK_RTTI(12IteratorBase);
SKIPSTONE_WEAK_RTTI(3log6Reader8Reporter);
SKIPSTONE_WEAK_RTTI(11MemTableRep);
SKIPSTONE_WEAK_RTTI(15SkipListFactory);
SKIPSTONE_WEAK_RTTI(8Snapshot);
SKIPSTONE_WEAK_RTTI(12TableBuilder);
SKIPSTONE_WEAK_RTTI(11TableReader);

// The library for C and C++ is linked without the code that reads a MANIFEST, and GNU ld makes a weak
// reference strong if it discards every use of it. So this use is never discarded.
#if __has_attribute(retain)
[[gnu::used, gnu::retain]] static const std::type_info* const kReporterRtti =
    &typeid(ROCKSDB_NAMESPACE::log::Reader::Reporter);
#endif
#endif
