// Sets the interceptor up, and follows the calls that change a database's column families or versions, or
// close it.
#include "src/db/interceptor.h"

#include "src/versions/differences.h"
#include "util/defer.h"

namespace skipstone {
namespace {

using Descriptors = std::vector<ColumnFamilyDescriptor>;
using Handles = std::vector<ColumnFamilyHandle*>;
using Names = std::vector<std::string>;

// The public forms of these three call them.
constexpr Virtual<Status(const ReadOptions&, const WriteOptions&, const ColumnFamilyOptions&,
                     const std::string&, ColumnFamilyHandle**)>
    kCreateOne(&DBImpl::CreateColumnFamily);
constexpr Virtual<Status(const ReadOptions&, const WriteOptions&, const ColumnFamilyOptions&,
                     const Names&, Handles*)>
    kCreateAlike(&DBImpl::CreateColumnFamilies);
constexpr Virtual<Status(const ReadOptions&, const WriteOptions&, const Descriptors&, Handles*)>
    kCreateEach(&DBImpl::CreateColumnFamilies);

// RocksDB sends no event for the first, nor for an ingest that fails, though that makes a new
// version too. It may return from a flush before it has sent one.
constexpr Virtual<Status()> kFollowPrimary(&DBImpl::TryCatchUpWithPrimary);
constexpr Virtual<Status(const std::vector<IngestExternalFileArg>&)> kIngest(
    &DBImpl::IngestExternalFiles);
constexpr Virtual<Status(const FlushOptions&, ColumnFamilyHandle*)> kFlushOne(&DBImpl::Flush);
constexpr Virtual<Status(const FlushOptions&, const Handles&)> kFlushEach(&DBImpl::Flush);

// Without a listener we never hear that a handle is destroyed, so there a column family is let go at its drop.
constexpr Virtual<Status(ColumnFamilyHandle*)> kDropOne(&DBImpl::DropColumnFamily);
constexpr Virtual<Status(const Handles&)> kDropEach(&DBImpl::DropColumnFamilies);

struct Protected : DBImpl {
  static constexpr auto kCloseImpl = &Protected::CloseImpl;
};

// Close calls the first, once it is sure to go through. No pointer can name a destructor, but DB
// declares its own just before this function.
constexpr Virtual<Status()> kClose(Protected::kCloseImpl);
constexpr Virtual<void()> kDelete(+[] {
  using Create = Status (DB::*)(const ColumnFamilyOptions&, const std::string&, ColumnFamilyHandle**);
  return SlotOf<Create>(&DB::CreateColumnFamily) - 1;
});

Status Close(DBImpl* db) {
  skipstone_database_closing(InstallationOf(db));
  return kClose.Original(db);
}

void Delete(DBImpl* db) {
  const std::unique_ptr<const DbInterceptor> interceptor(&DbInterceptor::Of(db));
  skipstone_database_closing(InstallationOf(db));
  kDelete.Original(db);
}

Status CreateOne(DBImpl* db, const ReadOptions& reading, const WriteOptions& writing,
                 const ColumnFamilyOptions& options, const std::string& name,
                 ColumnFamilyHandle** handle) {
  ColumnFamilyOptions prepared = options;
  skipstone_family_prepare(InstallationOf(db), &DbInterceptor::Of(db), BytesOf(name), &prepared);
  const Status status = kCreateOne.Original(db, reading, writing, prepared, name, handle);
  // A column family can have been made even if its OPTIONS file then could not be written.
  if (*handle) skipstone_family_created(InstallationOf(db), *handle);
  return status;
}

Status CreateEach(DBImpl* db, const ReadOptions& reading, const WriteOptions& writing,
                  const Descriptors& families, Handles* handles) {
  Descriptors prepared = families;
  for (ColumnFamilyDescriptor& family : prepared) {
    skipstone_family_prepare(InstallationOf(db), &DbInterceptor::Of(db), BytesOf(family.name),
                             &family.options);
  }
  const Status status = kCreateEach.Original(db, reading, writing, prepared, handles);
  for (ColumnFamilyHandle* handle : *handles) skipstone_family_created(InstallationOf(db), handle);
  return status;
}

Status CreateAlike(DBImpl* db, const ReadOptions& reading, const WriteOptions& writing,
                   const ColumnFamilyOptions& options, const Names& names, Handles* handles) {
  Descriptors families;
  for (const std::string& name : names) families.emplace_back(name, options);
  return CreateEach(db, reading, writing, families, handles);
}

template <const auto& kCall, typename... Arguments>
Status ThenRefreshGate(DBImpl* db, Arguments... arguments) {
  const Status status = kCall.Original(db, arguments...);
  skipstone_versions_changed(InstallationOf(db));
  return status;
}

// The database whose flush of several column families this thread is in.
constinit thread_local const DBImpl* flushing_several = nullptr;

// RocksDB flushes them in turn, through FlushOne. One refresh for them all costs far less than one for each.
Status FlushEach(DBImpl* db, const FlushOptions& options, const Handles& families) {
  const SaveAndRestore<const DBImpl*> scope(&flushing_several, db);
  return ThenRefreshGate<kFlushEach, const FlushOptions&, const Handles&>(db, options, families);
}

// With `atomic_flush` this still flushes only the one column family.
Status FlushOne(DBImpl* db, const FlushOptions& options, ColumnFamilyHandle* family) {
  const Status status = kFlushOne.Original(db, options, family);
  if (flushing_several != db) skipstone_version_changed(InstallationOf(db), BytesOf(family->GetName()));
  return status;
}

// A secondary learns here that a column family was dropped, perhaps after its handle has gone.
Status FollowPrimary(DBImpl* db) {
  const Status status = ThenRefreshGate<kFollowPrimary>(db);
  skipstone_primary_followed(InstallationOf(db));
  return status;
}

void ReleaseIfDropped(DBImpl* db, ColumnFamilyHandle* handle) {
  if (FamilyOf(handle)->IsDropped()) skipstone_family_dropped(InstallationOf(db), FamilyOf(handle));
}

Status DropOne(DBImpl* db, ColumnFamilyHandle* handle) {
  const Status status = kDropOne.Original(db, handle);
  ReleaseIfDropped(db, handle);
  return status;
}

Status DropEach(DBImpl* db, const Handles& handles) {
  const Status status = kDropEach.Original(db, handles);
  for (ColumnFamilyHandle* handle : handles) ReleaseIfDropped(db, handle);
  return status;
}

// Whether the database was opened with the options that were prepared for this interceptor.
bool IsPreparedFor(DBImpl* db, const DbInterceptor& interceptor) {
  const auto is_ours = [&](const auto& object) {
    return object && object->template GetOptions<Installation>(kInstallation) == interceptor.installation.get();
  };
  if (interceptor.has_listener) return std::ranges::any_of(db->immutable_db_options().listeners, is_ours);
  const InstrumentedMutexLock lock(db->mutex());
  for (ColumnFamilyData* family : *db->GetVersionSet()->GetColumnFamilySet()) {
    if (is_ours(family->initial_cf_options().table_factory)) return true;
  }
  return false;
}

}  // namespace

extern "C" {

bool sk_interceptor_attach(DbInterceptor* interceptor, const ColumnFamilyHandle* handle) noexcept {
  DBImpl* db = static_cast<const ColumnFamilyHandleImpl*>(handle)->db();
  if (!IsPreparedFor(db, *interceptor)) {
    delete interceptor;
    return false;
  }
  VirtualTable& table = interceptor->table;
  table.CopyFrom(db, interceptor);
  OverrideControls(table);
  OverrideLookups(table, skipstone_is_writable(interceptor->installation.get()));
  OverrideIterators(table);
  OverrideProperties(table);
  kClose.Override(table, Close);
  kDelete.Override(table, Delete);
  kCreateOne.Override(table, CreateOne);
  kCreateAlike.Override(table, CreateAlike);
  kCreateEach.Override(table, CreateEach);
  kFollowPrimary.Override(table, FollowPrimary);
  kIngest.Override(table, ThenRefreshGate<kIngest>);
  kFlushOne.Override(table, FlushOne);
  kFlushEach.Override(table, FlushEach);
  if (!interceptor->has_listener) {
    kDropOne.Override(table, DropOne);
    kDropEach.Override(table, DropEach);
  }
  table.GiveTo(db);
  return true;
}

}  // extern "C"
}  // namespace skipstone
