// usage: storage CASE FOLDER
#include <map>

#include "extra_blocks.h"
#include "sidecars.h"

struct PassThroughEnv : EnvWrapper {
  PassThroughEnv() : EnvWrapper(Env::Default()) {}
  const char* Name() const override { return "PassThroughEnv"; }
};

static void InMemory() {
  SidecarsGo(std::unique_ptr<Env>(NewMemEnv(Env::Default())));
  CHECK(std::filesystem::is_empty(root));
}

int main(int, char** arguments) {
  root = arguments[2];
  const std::map<std::string, void (*)()> cases{
      {"remote", RemoteCompaction},
      {"ingest", Ingestion},
      {"export", ExportAndImport},
      {"collector", UsersCollector},
      {"write-error", WriteErrors},
      {"exception", ExceptionFromAWrite},
      {"upper-bound", UpperBoundOnSize},
      {"retry", FailedReadsAreRetried},
      {"pass-through", [] { SidecarsGo(std::make_unique<PassThroughEnv>()); }},
      {"failed-flush", SidecarsOfAFailedFlushGo},
      {"memory", InMemory},
      {"destroy-c++", [] { Destroys(skipstone::Destroy, true); }},
      {"destroy-c", [] { Destroys(DestroyInC, false); }},
      {"destroy-preloaded", [] { Destroys(DestroyDB, true); }}};
  cases.at(arguments[1])();
}
