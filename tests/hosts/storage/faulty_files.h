// The default file system, with reads and writes that fail on request.
#pragma once

#include <functional>
#include <stdexcept>

#include "common.h"

class FaultyFiles : public FileSystemWrapper {
 public:
  static constexpr uint64_t kNever = UINT64_MAX;

  FaultyFiles() : FileSystemWrapper(FileSystem::Default()) {}
  const char* Name() const override { return "FaultyFiles"; }

  // The next write that covers this offset of a table fails, and later ones succeed.
  std::atomic<uint64_t> failing_write = kNever;
  bool write_throws = false;

  // While `reads_fail` is set, so does each read that `is_chosen` by its file and offset.
  std::function<bool(const std::string&, uint64_t)> is_chosen;
  std::atomic<bool> reads_fail = false;

  IOStatus NewWritableFile(const std::string& path, const FileOptions& options,
                           std::unique_ptr<FSWritableFile>* file, IODebugContext* debug) override {
    const IOStatus status = target()->NewWritableFile(path, options, file, debug);
    if (status.ok() && path.ends_with(".sst")) *file = std::make_unique<Writer>(std::move(*file), *this);
    return status;
  }

  IOStatus NewRandomAccessFile(const std::string& path, const FileOptions& options,
                               std::unique_ptr<FSRandomAccessFile>* file, IODebugContext* debug) override {
    const IOStatus status = target()->NewRandomAccessFile(path, options, file, debug);
    if (status.ok()) *file = std::make_unique<Reader>(std::move(*file), *this, path);
    return status;
  }

 private:
  struct Writer : FSWritableFileOwnerWrapper {
    Writer(std::unique_ptr<FSWritableFile> file, FaultyFiles& owner)
        : FSWritableFileOwnerWrapper(std::move(file)), files(owner) {}

    using FSWritableFileOwnerWrapper::Append;
    IOStatus Append(const Slice& data, const IOOptions& options, IODebugContext* debug) override {
      written += data.size();
      if (written <= files.failing_write) return target()->Append(data, options, debug);
      files.failing_write = kNever;
      if (files.write_throws) throw std::runtime_error("injected");
      return IOStatus::IOError("injected");
    }

    FaultyFiles& files;
    uint64_t written = 0;
  };

  struct Reader : FSRandomAccessFileOwnerWrapper {
    Reader(std::unique_ptr<FSRandomAccessFile> file, FaultyFiles& owner, std::string name)
        : FSRandomAccessFileOwnerWrapper(std::move(file)), files(owner), path(std::move(name)) {}

    IOStatus Read(uint64_t offset, size_t len, const IOOptions& options, Slice* read, char* buffer,
                  IODebugContext* debug) const override {
      if (files.reads_fail && files.is_chosen(path, offset)) return IOStatus::IOError("injected");
      return target()->Read(offset, len, options, read, buffer, debug);
    }

    FaultyFiles& files;
    const std::string path;
  };
};

struct FaultyEnv {
  // With so small a buffer, each block of a table is written as soon as it is appended.
  Options With(Options options) const {
    options.env = env.get();
    options.writable_file_max_buffer_size = 16;
    return options;
  }

  const std::shared_ptr<FaultyFiles> files = std::make_shared<FaultyFiles>();
  const std::unique_ptr<Env> env = NewCompositeEnv(files);
};
