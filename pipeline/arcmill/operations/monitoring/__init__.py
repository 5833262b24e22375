"""How a feed is going: what deserves an alert, the webhook, and metrics for Prometheus."""
