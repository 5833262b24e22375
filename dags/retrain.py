"""An Airflow DAG `retrain_<name>` for each file in retraining/."""

from arcmill.airflow import retrain_dags

retrain_dags("retraining")
