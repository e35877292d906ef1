-- Rows that describe one impression become one row. `max` makes the result independent of their order.
{% set identity = ["session_id", "request_id", "position", "sequence", "scenario"] %}
{% macro column(name, type) -%}
    {% if name not in present %} NULL::{{ type }}
    {% elif name in identity %} {{ name }}
    {% else %} max({{ name | identifier }}) {% endif %} AS {{ name | identifier }}
{%- endmacro %}
COPY (
    SELECT
        user_id,
        item_id,
        make_timestamptz(min(us)) AS timestamp,
        CASE WHEN max(rank) IS NOT NULL OR min(us) <= {{ settled_us }} THEN {{ feedback | literal }}[coalesce(max(rank), 0) + 1] END AS feedback,
        {% if has_events %}
        list_sort(list_distinct(list({
            'timestamp': make_timestamptz(event_us), 'sequence': event_sequence, 'feedback': {{ feedback | literal }}[rank + 1]
        }) FILTER (rank > 0 AND NOT organic))) AS arrivals,
        {% endif %}
        {% for name, type in optional.items() %} {{ column(name, type) }}, {% endfor %}
        anonymous,
        organic,
        min(us) > {{ settled_us }} AND NOT organic AND count(rank) < count(*) AS waiting,
        bool_or(served) AS served,
        visitor
    FROM {% if folder %} read_parquet({{ folder | literal }} || '/*.parquet', hive_partitioning = false) {% else %} unmerged {% endif %}
    GROUP BY
        -- The rows of one request may be logged moments apart; the same id on another day is another request.
        {% if "request_id" in present %} CASE WHEN request_id IS NULL THEN us ELSE us // 86400000000 END, {% else %} us, {% endif %}
        visitor, item_id, user_id, anonymous, organic {% for name in identity if name in present %}, {{ name }} {% endfor %}
) TO {{ target | string | literal }} (FORMAT parquet)
