COPY (
    SELECT * EXCLUDE (_problem), _problem[1] AS reason, _problem[2] AS found FROM typed
    {% if erased and "user_id" in names %} WHERE NOT coalesce(list_contains({{ erased | literal }}, sha256(user_id)), false) {% endif %}
) TO {{ target | string | literal }} (FORMAT parquet)
