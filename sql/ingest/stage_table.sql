COPY (
    SELECT * EXCLUDE (_problem), _problem[1] AS reason, _problem[2] AS found FROM typed
    {% if erased and "user_id" in names %} WHERE coalesce(sha256(user_id), '') NOT IN (SELECT unnest({{ erased | literal }})) {% endif %}
) TO {{ target | string | literal }} (FORMAT parquet)
