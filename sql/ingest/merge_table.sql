-- Of several rows for one id, the last row of the last file counts.
COPY (
    SELECT * EXCLUDE (_row, _file, reason, found)
        {% if times %} REPLACE ({% for name in times %} make_timestamptz({{ name }}) AS {{ name }}{{ "," if not loop.last }} {% endfor %}) {% endif %}
    FROM read_parquet({{ paths | literal }}, union_by_name = true, hive_partitioning = false, filename = '_file') t
    WHERE reason IS NULL
    QUALIFY row_number() OVER (
        PARTITION BY {{ key }} ORDER BY list_position({{ paths | map("string") | list | literal }}, _file) DESC, _row DESC, t
    ) = 1
) TO {{ target | string | literal }} (FORMAT parquet)
