"""An Airflow DAG `parse_<feed>` for each file in feeds/."""

from arcmill.airflow import parse_dags

parse_dags("feeds")
