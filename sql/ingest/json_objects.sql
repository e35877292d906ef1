CREATE OR REPLACE VIEW objects AS
SELECT CASE WHEN starts_with(json, '{') THEN json END AS object, row_number() OVER () AS _row
FROM read_json_objects(
    {{ path | literal }}, compression = 'uncompressed', hive_partitioning = false,
    {% if is_array %} format = 'array' {% else %} format = 'newline_delimited', ignore_errors = true {% endif %}
);

SELECT json_group_structure(object) FROM objects WHERE object IS NOT NULL
