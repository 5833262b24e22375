"""Arcmill on a schedule: feeds, retraining, promotion, and the services on one machine.

Only `tasks` imports Airflow. The DAGs of `arcmill.airflow` work through the `arcmill` command.
"""
