"""A batch job, then a stream from Kafka to Kafka, both reporting through OpenLineage's listener."""

import sys

from pyspark.sql import SparkSession
from pyspark.sql import functions as f

url, namespace, jars, folder, bootstrap, source, sink = sys.argv[1:]

spark = (
    SparkSession.builder.appName("Order Jobs")
    .master("local[2]")
    .config("spark.jars", jars)
    .config("spark.extraListeners", "io.openlineage.spark.agent.OpenLineageSparkListener")
    .config("spark.openlineage.namespace", namespace)
    .config("spark.openlineage.transport.type", "http")
    .config("spark.openlineage.transport.url", url)
    .config("spark.openlineage.transport.timeoutInMillis", "60000")
    .config("spark.sql.warehouse.dir", f"{folder}/warehouse")
    .config("spark.sql.shuffle.partitions", "2")
    .config("spark.ui.enabled", "false")
    .config("spark.driver.host", "127.0.0.1")
    .config("spark.driver.bindAddress", "127.0.0.1")
    .getOrCreate()
)

orders = spark.read.csv(f"{folder}/orders", "order_id int, customer_id int, amount double")
customers = spark.read.csv(f"{folder}/customers", "id int, name string")
revenue = (
    orders.join(customers, orders.customer_id == customers.id)
    .groupBy(f.upper("name").alias("customer"))
    .agg(f.sum("amount").alias("total"))
)
revenue.write.parquet(f"{folder}/revenue")

query = (
    spark.readStream.format("kafka")
    .options(subscribe=source, startingOffsets="earliest", maxOffsetsPerTrigger=2)
    .option("kafka.bootstrap.servers", bootstrap)
    .load()
    .select(f.upper(f.col("value").cast("string")).alias("value"))
    .writeStream.format("kafka")
    .options(topic=sink, checkpointLocation=f"{folder}/checkpoint")
    .option("kafka.bootstrap.servers", bootstrap)
    .start()
)
query.processAllAvailable()
query.stop()
spark.stop()  # sends the last events
