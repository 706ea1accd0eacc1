// Gives the statistics as properties of the database, which every binding can read.
#include "src/db/interceptor.h"

namespace skipstone {
namespace {

constexpr Virtual<bool(ColumnFamilyHandle*, const Slice&, std::string*)> kGetProperty(
    &DBImpl::GetProperty);
constexpr Virtual<bool(ColumnFamilyHandle*, const Slice&, uint64_t*)> kGetIntProperty(
    &DBImpl::GetIntProperty);

bool GetProperty(DBImpl* db, ColumnFamilyHandle* family, const Slice& name, std::string* value) {
  return skipstone_property(InstallationOf(db), BytesOf(name), BytesOf(db->GetName()), value) ||
         kGetProperty.Original(db, family, name, value);
}

bool GetIntProperty(DBImpl* db, ColumnFamilyHandle* family, const Slice& name, uint64_t* value) {
  uint64_t ours = 0;
  if (!skipstone_int_property(InstallationOf(db), BytesOf(name), &ours)) {
    return kGetIntProperty.Original(db, family, name, value);
  }
  *value = ours;
  return true;
}

}  // namespace

void OverrideProperties(VirtualTable& table) {
  kGetProperty.Override(table, GetProperty);
  kGetIntProperty.Override(table, GetIntProperty);
}

}  // namespace skipstone
