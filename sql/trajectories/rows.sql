-- One part's rows as numbers, with the text of its context features. A row's own value of a user
-- feature comes before the `users` table's.
{% macro index(column, labels) -%}
    {% if labels %} coalesce(list_position({{ labels | literal }}, {{ column }}), 0) {% else %} 0 {% endif %}
{%- endmacro %}
{% macro rank(name) %} (list_position({{ feedback | literal }}, {{ name }}) - 1)::TINYINT {% endmacro %}
SELECT
    visitor, ms, item, organic, served,
    {% for name in ("session", "request") %}
    CASE WHEN {{ name }}_id IS NOT NULL THEN hash({{ name }}_id) END AS {{ name }},
    {% endfor %}
    sequence,
    ({{ index("scenario", scenarios) }})::INT AS scenario,
    ({{ index("policy_version", policy_versions) }})::INT AS policy,
    {{ rank("feedback") }} AS feedback,
    {% if has_arrivals %}
    [
        {'ms': epoch_ms(arrival.timestamp), 'sequence': arrival.sequence, 'feedback': {{ rank("arrival.feedback") }}}
        FOR arrival IN arrivals
    ] AS arrivals,
    {% endif %}
    coalesce(position, 0)::SMALLINT AS slot,
    coalesce(scoped.is_ad, false) AS is_ad,
    {% for name in ("propensity", "value", "bid", "revenue") %} try_cast({{ name }} AS FLOAT) AS {{ name }}, {% endfor %}
    {% for name in features %}
    coalesce(scoped.{{ name | identifier }} {% if name in table_columns %}, users.{{ name | identifier }} {% endif %}) AS {{ name | identifier }},
    {% endfor %}
FROM scoped
JOIN (SELECT item_id, item FROM catalogue) USING (item_id)
{% if table_columns %}
LEFT JOIN read_parquet({{ table | literal }}, hive_partitioning = false) users ON users.user_id = scoped.user_id AND NOT anonymous
{% endif %}
