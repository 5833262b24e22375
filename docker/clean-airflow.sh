#!/bin/sh
# Once a day, removes Airflow's records and logs that are older than KEEP_DAYS.
set -eu

while true; do
  before=$(date --utc --date "$KEEP_DAYS days ago" --iso-8601=seconds)
  airflow db clean --clean-before-timestamp "$before" --skip-archive --yes
  mkdir -p "$AIRFLOW_HOME/logs"
  find "$AIRFLOW_HOME/logs" -type f -mtime "+$KEEP_DAYS" -delete
  # A folder that is new may be waiting for a task's log.
  find "$AIRFLOW_HOME/logs" -mindepth 1 -type d -empty -mtime +0 -delete
  touch "$AIRFLOW_HOME/cleaned"
  sleep 1d
done
