// Puts our table factory, memtable factory and listener into RocksDB's options.
#include "src/db/interceptor.h"
#include "src/db/listener.h"
#include "src/db/memtable.h"
#include "src/table/factory.h"
#include "src/versions/differences.h"

namespace skipstone {
extern "C" {

int sk_max_open_files(const Options* options) noexcept { return options->max_open_files; }

ColumnFamilyOptions* sk_family_options(const Options* options) noexcept {
  return const_cast<Options*>(options);
}

void sk_install(Options* options, const Installation* owned, double bits_per_key) noexcept {
  const SharedInstallation installation = Adopt(owned);
  FilterTables(options, installation, bits_per_key);
  RemoveOtherDatabasesListener(options);
  AddListener(options, installation, /*gated=*/false);
}

DbInterceptor* sk_interceptor_new(Options* options, const Installation* owned) noexcept {
  // RocksDB would make this same manager itself, where the memtables' filters could not reach it.
  if (!options->write_buffer_manager) {
    options->write_buffer_manager =
        std::make_shared<WriteBufferManager>(options->db_write_buffer_size);
  }
  RemoveOtherDatabasesListener(options);
  auto* interceptor = new DbInterceptor;
  interceptor->installation = Adopt(owned);
  interceptor->write_buffer_manager = options->write_buffer_manager;
  return interceptor;
}

bool sk_listener_would_cost(const Options* options) noexcept {
  return kListenersCostForEachFamily && options->listeners.empty();
}

void sk_interceptor_listen(DbInterceptor* interceptor, Options* options) noexcept {
  AddListener(options, interceptor->installation, /*gated=*/true);
  interceptor->has_listener = true;
}

void sk_prepare_family(const DbInterceptor* interceptor, ColumnFamilyOptions* options,
                       Service service, double bits_per_key) noexcept {
  // The options may have been made from another column family's.
  if (service == Service::None) return UnfilterTables(options);
  FilterTables(options, interceptor->installation, bits_per_key);
  if (service == Service::TablesAndMemtables) {
    FilterMemtables(options, interceptor->installation, interceptor->write_buffer_manager);
  }
}

}  // extern "C"
}  // namespace skipstone
