#include "src/table/source.h"

#include "src/table/file.h"

namespace skipstone {
extern "C" {

TableSource* sk_source_new(const Options* options) noexcept {
  return new TableSource(options ? options->env->GetFileSystem() : FileSystem::Default());
}

SourceSummary sk_source_summary(const TableSource* source) noexcept {
  return {.cache_id = reinterpret_cast<uintptr_t>(source->block_cache.get()),
          .extractor = IfSet(source->extractor),
          .cache_filters = source->cache_filters,
          .filters_for_hits = source->filters_for_hits,
          .has_policy = source->has_policy,
          .local_files = source->fs == FileSystem::Default()};
}

TableFile* sk_table_open(const TableSource* source, Bytes path, Text* error) noexcept {
  auto file = std::make_unique<TableFile>(*source);
  const auto open = [&] { return file->OpenAt(SliceOf(path).ToString()); };
  return Attempt(error, open) ? file.release() : nullptr;
}

}  // extern "C"
}  // namespace skipstone
