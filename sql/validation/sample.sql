SELECT user_id, item_id, strftime(timestamp, '%Y-%m-%dT%H:%M:%SZ') AS timestamp, feedback, position, propensity, bid
FROM {{ "scoped" if not parts else "read_parquet(" ~ parts | literal ~ ", hive_partitioning = false)" }}
{% if visitor %} WHERE visitor = {{ visitor }} {% endif %}
{% if after %} WHERE epoch_ms(timestamp) > {{ after }} {% endif %}
LIMIT {{ limit }}
