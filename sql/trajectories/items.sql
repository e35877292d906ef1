-- Every item of the log and of the `items` table, most shown first. The table's values come before
-- the log's, and the log's newest before its older ones.
{% set attributes = ["category"] + features %}
CREATE TABLE catalogue AS
WITH logged AS (
    SELECT
        item_id,
        {% for name in attributes if name in log_columns %}
        {% set value = name | identifier %}
        arg_max({{ value }}, ms * 1024 + (hash({{ value }}) % 1024)::BIGINT)
            {% if name == "category" %} FILTER (len(category) > 0) {% endif %} AS {{ value }},
        {% endfor %}
        count(*) AS rows,
        count(shown_ms) AS showings,
        min(shown_ms) AS first_shown,
        max(shown_ms) AS last_shown,
        bool_and(coalesce(is_ad, false)) AS is_ad
    FROM (SELECT *, CASE WHEN NOT organic AND is_ad IS NOT true THEN ms END AS shown_ms FROM scoped)
    GROUP BY item_id
)
SELECT
    item_id,
    (row_number() OVER (ORDER BY rows DESC NULLS LAST, item_id))::INT AS item,
    coalesce(rows, 0) AS rows, coalesce(showings, 0) AS showings, first_shown, last_shown, coalesce(is_ad, false) AS is_ad,
    {% for name in ("available_from", "available_until") %}
    {{ "epoch_ms(given." ~ name ~ ")" if name in table_columns else "NULL::BIGINT" }} AS {{ name }},
    {% endfor %}
    {% for name in attributes %}
    coalesce(
        {% if name in table_columns %} {{ "nullif(given.category, [])" if name == "category" else "given." ~ name | identifier }}, {% endif %}
        {% if name in log_columns %} logged.{{ name | identifier }}, {% endif %}
        NULL::VARCHAR{{ "[]" if name == "category" }}
    ) AS {{ name | identifier }},
    {% endfor %}
FROM logged
{% if table_columns %} FULL JOIN read_parquet({{ table | literal }}, hive_partitioning = false) given USING (item_id) {% endif %};

SELECT * FROM catalogue ORDER BY item
