-- `scoped` holds the accepted rows that training uses.
CREATE OR REPLACE VIEW scoped AS
SELECT *
FROM (SELECT *, epoch_ms(timestamp) AS ms FROM read_parquet({{ parts | literal }}, hive_partitioning = false))
WHERE ms BETWEEN {{ scope.start }} AND {{ scope.last }} AND NOT waiting
    {% for start, end in scope.excluded %} AND NOT (ms >= {{ start }} AND ms < {{ end }}) {% endfor %}
    {% if scope.excluded_users %} AND NOT list_contains({{ scope.excluded_users | literal }}, user_id) {% endif %}
