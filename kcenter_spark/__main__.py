from kcenter_spark.cli.main import main

main(prog_name="kcenter-spark")
