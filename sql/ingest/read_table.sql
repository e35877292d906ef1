-- The fields of a struct are columns too, named `outer.inner`.
CREATE OR REPLACE VIEW raw AS
SELECT
    {% for path in paths %} {{ path | map("identifier") | join(".") }} AS {{ path | join(".") | identifier }}, {% endfor %}
    {{ row }} AS _row,
    NULL::VARCHAR AS _fault
FROM {{ table }}
