CREATE TABLE rejected (file VARCHAR, line BIGINT, reason VARCHAR, value VARCHAR);
{% for name, path in files %}
INSERT INTO rejected SELECT {{ name | literal }}, * FROM read_parquet({{ path | literal }}, hive_partitioning = false);
{% endfor %}
{% if orphans %}
INSERT INTO rejected
SELECT 'feedback events', NULL, 'no impression has this request_id and item_id', concat_ws(' ', request_id, item_id)
FROM matched WHERE impression IS NULL AND (user_id IS NULL OR us IS NULL);
{% endif %}
COPY (FROM rejected ORDER BY ALL) TO {{ target | string | literal }} (FORMAT parquet);

-- A few of each reason, the commonest reason first.
SELECT * FROM rejected
QUALIFY row_number() OVER (PARTITION BY reason ORDER BY file, line, value) <= 3
ORDER BY count(*) OVER (PARTITION BY reason) DESC, reason, file, line, value
LIMIT 10
