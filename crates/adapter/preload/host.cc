#include "preload/host.h"

#include <dlfcn.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "preload/loader.h"

namespace skipstone {
namespace {

// c/build defines these. The last two are lists such as "9.8.4, 9.9.3".
constexpr char kBuiltFor[] = SKIPSTONE_BUILT_FOR;
constexpr char kAcceptedVersions[] = SKIPSTONE_ACCEPTED_VERSIONS;
constexpr char kAcceptedJars[] = SKIPSTONE_ACCEPTED_JARS;

constexpr char kCxx11VersionSymbol[] = "_ZN7rocksdb23GetRocksVersionAsStringB5cxx11Eb";
constexpr char kOldVersionSymbol[] = "_ZN7rocksdb23GetRocksVersionAsStringEb";
// libc++ has that last name too, with another kind of string. Only libstdc++'s old ABI has this one.
constexpr char kOldAbiSymbol[] = "_ZN7rocksdb2DB18ListColumnFamiliesERKNS_9DBOptionsERKSsPSt6vectorISsSaISsEE";

// Our library binds to one RocksDB, which is the first that can be served.
std::atomic<void*> served_host;
std::atomic<const PreloadCalls*> loaded_calls;
// The file names of the RocksDBs that have been reported, by their addresses. Any more go unreported.
std::atomic<const char*> reported[16];
pid_t first_process;

bool IsReported(const void* address) {
  const char* file = FileOf(address);
  for (const auto& slot : reported) {
    if (slot == file) return true;
  }
  return false;
}

void RunsAsStock(const void* address, const char* cause) {
  const char* file = FileOf(address);
  for (auto& slot : reported) {
    const char* earlier = nullptr;
    if (slot.compare_exchange_strong(earlier, file)) {
      std::fprintf(stderr, "skipstone: the RocksDB in %s runs as stock, because %s\n", file, cause);
    } else if (earlier != file) {
      continue;
    }
    return;
  }
}

// A std::string of either ABI of libstdc++. Its destructor makes it be returned as that class is. Any memory
// that it owns is left allocated, as there is no C++ runtime here to free it.
struct AnyString {
  ~AnyString() {}
  const char* text;
  char rest[24];
};

struct Build {
  char version[16] = "unknown";
  bool cxx11_abi = false;
};

Build BuildOf(void* library) {
  Build build;
  void* version = dlsym(library, kCxx11VersionSymbol);
  build.cxx11_abi = version;
  if (!version && dlsym(library, kOldAbiSymbol)) version = dlsym(library, kOldVersionSymbol);
  if (version) {
    const AnyString found = reinterpret_cast<AnyString (*)(bool)>(version)(/*with_patch=*/true);
    std::snprintf(build.version, sizeof build.version, "%s", found.text);
  }
  return build;
}

void ReportMismatch(const void* address, const Build& build) {
  const bool is_jar = std::strstr(FileOf(address), "rocksdbjni");
  const char* flag = is_jar ? "--rocksdbjni" : "--rocksdb";
  char cause[512];
  if (std::strcmp(build.version, kBuiltFor) == 0) {
    std::snprintf(cause, sizeof cause,
                  "it has the %s std::string ABI, and Skipstone was built for the other. Build it with "
                  "\"CXXFLAGS=-D_GLIBCXX_USE_CXX11_ABI=%d ./dev c-library PREFIX %s %s\"",
                  build.cxx11_abi ? "C++11" : "old", build.cxx11_abi, flag, kBuiltFor);
  } else {
    std::snprintf(cause, sizeof cause,
                  "its version is %s, and Skipstone was built for %s. \"./dev c-library PREFIX %s VERSION\" "
                  "builds it for any of %s",
                  build.version, kBuiltFor, flag, is_jar ? kAcceptedJars : kAcceptedVersions);
  }
  RunsAsStock(address, cause);
}

[[gnu::constructor]] void NoteProcess() { first_process = getpid(); }

// A forked child says nothing, as its parent does.
[[gnu::destructor]] void ReportIfNothingWasServed() {
  const PreloadCalls* calls = loaded_calls;
  if (!Setting() || getpid() != first_process || reported[0] || (calls && *calls->served_or_refused)) return;
  const void* rocksdb = FindAnyRocksDb();
  if (!rocksdb) return;
  void* library = LibraryOf(rocksdb);
  if (!library || !dlsym(library, "rocksdb_open")) {
    return RunsAsStock(rocksdb, "it is linked statically, and so cannot be preloaded. Skipstone served no database");
  }
  if (!CheckHost(rocksdb)) return;
  std::fprintf(stderr,
               "skipstone: no database was served. Either the program opened none, or every open failed, or the "
               "RocksDB in %s calls its own opens directly, as it does if linked with -Bsymbolic\n",
               FileOf(rocksdb));
}

}  // namespace

const char* Setting() {
  const char* setting = std::getenv("SKIPSTONE");
  return setting && *setting ? setting : nullptr;
}

bool CheckHost(const void* address) {
  if (IsReported(address)) return false;
  void* library = LibraryOf(address);
  if (library == served_host && library) return true;
  const Build build = BuildOf(library);
  if (std::strcmp(build.version, kBuiltFor) == 0 && build.cxx11_abi == _GLIBCXX_USE_CXX11_ABI) return true;
  ReportMismatch(address, build);
  return false;
}

const PreloadCalls* CallsFor(const void* real, const char* path) {
  if (!Setting() || std::strcmp(path, kLayoutCheckPath) == 0 || !CheckHost(real)) return nullptr;
  void *host = LibraryOf(real), *first = nullptr;
  if (!served_host.compare_exchange_strong(first, host) && first != host) {
    RunsAsStock(real, "it is a second copy in this process, and Skipstone serves only the first");
    return nullptr;
  }
  // Two threads may both load it, which does no harm.
  if (!loaded_calls) {
    const char* problem;
    void* library = LoadLibraryFor(real, &problem);
    if (!library) {
      char cause[1024];
      std::snprintf(cause, sizeof cause, "Skipstone's library cannot be loaded: %s", problem);
      RunsAsStock(real, cause);
      return nullptr;
    }
    loaded_calls = static_cast<const PreloadCalls*>(dlsym(library, "skipstone_preload_calls"));
  }
  return loaded_calls;
}

}  // namespace skipstone
