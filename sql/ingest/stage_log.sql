-- One log file as typed rows. `rank` is the feedback's place under `rewards`; it is NULL for an
-- impression whose feedback arrives as separate events. `joins` marks those events.
{% macro column(name, otherwise="NULL") %}{{ name if name in names else otherwise }}{% endmacro %}
{% set owner %}coalesce({{ column("user_id") }}, {{ column("session_id") }}){% endset %}
COPY (
    WITH ranked AS (
        SELECT *,
            {% if "feedback" in names %} CASE lower(coalesce(feedback, ''))
                {% for value, rank in values.items() %} WHEN {{ value | literal }} THEN {{ rank }} {% endfor %} END
            {% else %} {{ default_rank }} {% endif %} AS _named,
            {% if impression is not none %} coalesce(lower(feedback) != {{ impression | literal }}, false)
            {% else %} {{ joins }} {% endif %} AS joins
        FROM typed
    )
    SELECT
        -- A row with no owner is a visit of its own.
        coalesce({{ owner }}, CASE WHEN NOT joins THEN coalesce(
            {{ column("request_id") }}, md5(concat_ws(chr(31), {{ names | map("identifier") | join(", ") }}))
        ) END)::VARCHAR AS user_id,
        {{ column("user_id") }} IS NULL AS anonymous,
        {{ column("timestamp") }}::BIGINT AS us,
        {% for name in names if name not in ("user_id", "timestamp", "feedback", "position") and not name.startswith("_") %}
        {{ name | identifier }}, {% endfor %}
        {% if "position" in names %} try_cast(position AS SMALLINT) AS position,
        {% elif paged %} _slot::SMALLINT AS position, {% endif %}
        {% if open or impression is not none %} nullif {% else %} coalesce {% endif %}(greatest(
            _named
            {% for name, rank in flags.items() %}, CASE WHEN {{ name | identifier }} THEN {{ rank }} END {% endfor %}
            {% if rating %}, CASE WHEN _rating >= {{ rating.threshold }} THEN {{ click_rank }} END {% endif %}
        ), 0)::TINYINT AS rank,
        joins,
        {{ served }} AS served,
        _row,
        CASE
            WHEN _problem IS NOT NULL THEN _problem[1]
            WHEN _named IS NULL THEN 'the feedback is not a name under `rewards`; add it there or to `feedback_values`'
            WHEN joins AND {{ column("request_id") }} IS NULL AND ({{ owner }} IS NULL OR us IS NULL)
                THEN 'the event has neither a request_id nor a user and a time'
        END AS reason,
        CASE WHEN _problem IS NOT NULL THEN _problem[2] WHEN _named IS NULL THEN {{ column("feedback") }} END::VARCHAR AS found
    FROM ranked
    {% if erased %} WHERE coalesce(sha256({{ owner }}::VARCHAR), '') NOT IN (SELECT unnest({{ erased | literal }})) {% endif %}
) TO {{ target | string | literal }} (FORMAT parquet)
