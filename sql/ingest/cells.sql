-- `cells` has a row per item and a column per mapped field, still as the file wrote it.
{% macro as_list(field) -%}
    {% if field.is_list %} CAST({{ field.column | identifier }} AS VARCHAR[])
    {% else %} read_list({{ field.column | identifier }}::VARCHAR, {{ separator | literal }}) {% endif %}
{%- endmacro %}

CREATE OR REPLACE VIEW cells AS
{% if paged %}
SELECT
    {% for field in fields %}
    {% if field.name == "item_id" %} _items[_slot]
    {% elif field.per_item and field.kind == "flag" %}
        -- Either a flag for each item, or the ids of the items that the flag is true for.
        list_transform([{{ as_list(field) }}], lambda given: CASE
            WHEN len(given) = len(_items) AND list_has_all(['0', '1', 'true', 'false', 'True', 'False'], given) THEN given[_slot]
            ELSE list_contains(given, _items[_slot])::VARCHAR END)[1]
    {% elif field.per_item %} {{ as_list(field) }}[_slot]
    {% else %} {{ field.column | identifier }} {% endif %} AS {{ field.name | identifier }},
    {% endfor %}
    _slot - 1 AS _slot, _row,
    coalesce(_fault, CASE
        WHEN false THEN NULL
        {% for field in fields if field.per_item and field.kind != "flag" %}
        WHEN len({{ as_list(field) }}) != len(_items) THEN {{ (field.column ~ " is not as long as the list of items") | literal }}
        {% endfor %}
    END) AS _fault
FROM (
    SELECT *, unnest(range(1, greatest(len(_items), 1) + 1)) AS _slot
    FROM (SELECT *, {{ as_list(paged) }} AS _items FROM shaped)
)
{% else %}
SELECT {% for field in fields %} {{ field.column | identifier }} AS {{ field.name | identifier }}, {% endfor %} _row, _fault
FROM shaped
{% endif %}
