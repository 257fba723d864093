import os
import sys

import pytest
from hypothesis import settings as hypothesis_settings

from kcenter_spark.cli import settings
from tests.jobs import Jobs

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis_settings.load_profile("seeded")


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    from pyspark.sql import SparkSession

    os.environ["PYSPARK_PYTHON"] = sys.executable
    os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    conf = settings.read_profile("local") | {
        "spark.driver.memory": "2g",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
        "spark.python.daemon.module": "kcenter_spark.quick_start",
    }
    session = SparkSession.builder.master("local[2]").config(map=conf).getOrCreate()
    session.sparkContext.setLogLevel("OFF")
    yield session
    session.stop()


@pytest.fixture
def jobs(spark, tmp_path):
    yield Jobs(spark.sparkContext, tmp_path)
    assert spark.sparkContext._jsc.getPersistentRDDs().isEmpty(), "something was left cached"
