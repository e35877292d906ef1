-- The good rows of every staged log file, with slots counted from 0.
CREATE VIEW staged AS
{% for group in groups %}
SELECT * EXCLUDE (_row, reason, found) {% if group.shift %} REPLACE ((position - least(position, {{ group.shift }}))::SMALLINT AS position) {% endif %}
FROM read_parquet({{ group.paths | literal }}, union_by_name = true, hive_partitioning = false)
WHERE reason IS NULL
{{ "UNION ALL BY NAME" if not loop.last }}
{% endfor %}
