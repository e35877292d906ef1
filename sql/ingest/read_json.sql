-- Values stay text, as written, unless a query needs them typed.
CREATE OR REPLACE VIEW raw AS
SELECT
    {% for field in fields %}
    {% set cell %}coalesce({% for pointer in field.pointers %} cells[{{ pointers.index(pointer) + 1 }}], {% endfor %} NULL){% endset %}
    {% if field.structure %} json_transform(try_cast({{ cell }} AS JSON), {{ field.structure | literal }})
    {% else %} {{ cell }} {% endif %} AS {{ field.name | identifier }},
    {% endfor %}
    _row,
    CASE WHEN cells IS NULL THEN 'the line is not a JSON object' END AS _fault
FROM (SELECT json_extract_string(object, {{ pointers | literal }}) AS cells, _row FROM objects)
