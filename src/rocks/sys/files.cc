// Whole files of ours, in the file system of a database's Env.
#include "table_file.h"

namespace skipstone {
extern "C" {

const TableSource* sk_table_source(const TableFile* file) noexcept { return &file->source; }

bool sk_files_are_local(const TableSource* source) noexcept {
  return source->fs == FileSystem::Default();
}

bool sk_file_facts(const TableSource* source, Bytes path, FileFacts* facts, Text* error) noexcept {
  return Attempt(error, [&]() -> Status {
    const std::string name = SliceOf(path).ToString();
    const Status found = source->fs->FileExists(name, {}, nullptr);
    if (!found.ok()) return found.IsNotFound() ? Status::OK() : found;
    facts->exists = true;
    // Not every file system keeps times.
    source->fs->GetFileModificationTime(name, {}, &facts->modified, nullptr).PermitUncheckedError();
    return source->fs->GetFileSize(name, {}, &facts->len, nullptr);
  });
}

bool sk_file_read(const TableSource* source, Bytes path, uint64_t offset, uint8_t* buffer,
                  size_t len, Text* error) noexcept {
  return Attempt(error, [&]() -> Status {
    std::unique_ptr<FSRandomAccessFile> file;
    Status status = source->fs->NewRandomAccessFile(SliceOf(path).ToString(), {}, &file, nullptr);
    char* const place = reinterpret_cast<char*>(buffer);
    Slice read;
    if (status.ok()) status = file->Read(offset, len, {}, &read, place, nullptr);
    if (!status.ok()) return status;
    if (read.size() != len) return Status::IOError("the file ends early");
    std::memmove(place, read.data(), len);
    return status;
  });
}

bool sk_file_write(const TableSource* source, Bytes folder, Bytes temporary, Bytes path,
                   Bytes contents, Text* error) noexcept {
  return Attempt(error, [&] {
    FileSystem* fs = source->fs.get();
    const std::string draft = SliceOf(temporary).ToString();
    Status status = fs->CreateDirIfMissing(SliceOf(folder).ToString(), {}, nullptr);
    if (status.ok()) status = WriteStringToFile(fs, SliceOf(contents), draft, /*should_sync=*/true);
    if (status.ok()) status = fs->RenameFile(draft, SliceOf(path).ToString(), {}, nullptr);
    if (!status.ok()) fs->DeleteFile(draft, {}, nullptr).PermitUncheckedError();
    return status;
  });
}

bool sk_file_remove(const TableSource* source, Bytes path, Text* error) noexcept {
  return Attempt(error, [&]() -> Status {
    const Status status = source->fs->DeleteFile(SliceOf(path).ToString(), {}, nullptr);
    return status.IsPathNotFound() || status.IsNotFound() ? Status::OK() : status;
  });
}

}  // extern "C"
}  // namespace skipstone
