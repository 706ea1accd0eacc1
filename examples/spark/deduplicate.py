"""Drops repeated events with Spark Structured Streaming, on its RocksDB state store, in local mode.

It knows nothing of Skipstone. Run it with `./dev example spark`. Each stage adds input, and resumes from the
checkpoint that the stage before it left.
"""

import sys
from pathlib import Path

from pyspark.sql import SparkSession, functions

# Each batch has a fifth of the keys, so the state has them all after the restart.
BATCHES = {"start": range(0, 3), "restart": range(3, 5), "leave": range(5, 6)}
ROCKSDB = "org.apache.spark.sql.execution.streaming.state.RocksDBStateStoreProvider"


def write_batch(spark: SparkSession, folder: str, batch: int, size: int) -> None:
    """Writes the batch's own events, and a tenth as many again of its own and earlier ones."""
    own = spark.range(batch * size, (batch + 1) * size)
    repeats = spark.range(0, (batch + 1) * size, 10 * (batch + 1))
    events = own.union(repeats).select(functions.xxhash64("id").alias("event"))
    events.coalesce(1).write.mode("append").parquet(f"{folder}/input")


def main() -> None:
    folder, keys, stage = sys.argv[1:]
    spark = (
        SparkSession.builder.master("local[2]")
        .config("spark.driver.host", "127.0.0.1")
        .config("spark.driver.bindAddress", "127.0.0.1")
        .config("spark.driver.memory", "3g")
        .config("spark.ui.enabled", False)
        .config("spark.ui.showConsoleProgress", False)
        .config("spark.log.level", "ERROR")
        .config("spark.local.dir", Path(folder, "local"))
        .config("spark.sql.shuffle.partitions", 2)
        .config("spark.sql.streaming.stateStore.providerClass", ROCKSDB)
        .getOrCreate()
    )
    for batch in BATCHES[stage]:
        write_batch(spark, folder, batch, int(keys) // 5)

    events = spark.readStream.schema("event long").option("maxFilesPerTrigger", 1).parquet(f"{folder}/input")
    query = (
        events.dropDuplicates(["event"])
        .writeStream.option("checkpointLocation", f"{folder}/checkpoint")
        .trigger(availableNow=True)
        .start(f"{folder}/output", format="parquet")
    )
    query.awaitTermination()

    progress = query.recentProgress
    stores = [batch.stateOperators[0] for batch in progress]
    print(f"seconds {sum(batch.durationMs['triggerExecution'] for batch in progress) / 1000} the query")
    print(f"seconds {sum(store.allUpdatesTimeMs for store in stores) / 1000} updating the state, over both cores")
    print(f"seconds {sum(store.commitTimeMs for store in stores) / 1000} committing the state, over both cores")
    output = spark.read.parquet(f"{folder}/output")
    count, digest = output.select(functions.count("event"), functions.bit_xor("event")).collect()[0]
    print(f"result after {stage}: {count} events written, digest {digest:x}, {stores[-1].numRowsTotal} keys of state")
    spark.stop()


if __name__ == "__main__":
    main()
