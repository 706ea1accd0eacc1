// A database's LOG.
#include "db/db_impl/db_impl.h"
#include "src/ffi/bridge.h"

namespace skipstone {

struct DatabaseLog : OwnedByRust {
  std::shared_ptr<Logger> logger;
  unsigned stats_period;
};

extern "C" {

DatabaseLog* sk_log_of(const DBImpl* db) noexcept {
  if (!db->immutable_db_options().info_log) return nullptr;
  auto* log = new DatabaseLog;
  log->logger = db->immutable_db_options().info_log;
  log->stats_period = db->GetDBOptions().stats_dump_period_sec;
  return log;
}

uint32_t sk_log_stats_period(const DatabaseLog* log) noexcept { return log->stats_period; }

void sk_log_write(const DatabaseLog* log, LogLevel level, Bytes line) noexcept {
  const InfoLogLevel levels[] = {HEADER_LEVEL, INFO_LEVEL, WARN_LEVEL};
  // The logger may be the application's, and a line that it throws at is let go.
  try {
    Log(levels[static_cast<int>(level)], log->logger, "%s", SliceOf(line).ToString().c_str());
    log->logger->Flush();
  } catch (...) {
  }
}

}  // extern "C"
}  // namespace skipstone
