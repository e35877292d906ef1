-- A joined event becomes a copy of its impression that carries the feedback and its time; merging
-- duplicates then folds the two into one row.
CREATE VIEW unmerged AS
SELECT *, hash(user_id, anonymous) AS visitor
FROM (
    SELECT * EXCLUDE (joins), false AS organic FROM staged WHERE NOT joins
    {% if has_events %}
    UNION ALL BY NAME
    SELECT impression.* EXCLUDE (joins) REPLACE (
        matched.rank AS rank {% for name in ("value", "revenue") if name in present %}, matched.{{ name }} AS {{ name }} {% endfor %}
    ), false AS organic, matched.us AS event_us,
        {{ "matched.sequence" if "sequence" in present else "NULL::DOUBLE" }} AS event_sequence
    FROM matched WHERE impression IS NOT NULL
    UNION ALL BY NAME
    SELECT * EXCLUDE (event, impression, joins), true AS organic
    FROM matched WHERE impression IS NULL AND user_id IS NOT NULL AND us IS NOT NULL
    {% endif %}
);

{% if parts > 1 %}
COPY (SELECT *, visitor // {{ 2 ** 64 // parts + 1 }}::UBIGINT AS part FROM unmerged)
TO {{ target | string | literal }} (FORMAT parquet, PARTITION_BY part)
{% endif %}
