"""Feeds, retraining, alerts and local services. Nothing here imports Airflow."""
