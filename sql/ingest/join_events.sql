-- `matched` pairs each feedback event with its impression: the one with its request_id, or else the
-- user's last showing of the item within the window. `impression` is NULL where there is none.
-- Where a page holds an id both as an item and as an ad, the event's `is_ad`, or else its revenue, decides.
{% macro mismatch(event) -%}
    {% if "is_ad" in present %}
    coalesce(i.is_ad, false) != coalesce({{ event }}.is_ad, {{ event ~ ".revenue IS NOT NULL" if "revenue" in present else "false" }}),
    {% endif %}
{%- endmacro %}
CREATE TABLE matched AS
WITH
    events AS MATERIALIZED (SELECT row_number() OVER () AS event, * FROM staged WHERE joins),
    by_request AS MATERIALIZED (
        {% if "request_id" in present %}
        SELECT event, i AS impression
        FROM (FROM staged WHERE NOT joins) i JOIN events USING (request_id, item_id)
        WHERE events.user_id IS NULL OR events.anonymous OR i.anonymous OR events.user_id = i.user_id
        QUALIFY row_number() OVER (
            PARTITION BY event ORDER BY i.us <= events.us DESC, abs(events.us - i.us), {{ mismatch("events") }} i
        ) = 1
        {% else %}
        SELECT 0 AS event, i AS impression FROM staged i LIMIT 0
        {% endif %}
    ),
    by_time AS (
        SELECT event, i AS impression
        FROM (FROM staged WHERE NOT joins) i
        JOIN (FROM events ANTI JOIN by_request USING (event)) e USING (user_id, anonymous, item_id)
        WHERE e.us - i.us BETWEEN 0 AND {{ window_us }}
        QUALIFY row_number() OVER (PARTITION BY event ORDER BY i.us DESC, {{ mismatch("e") }} i) = 1
    )
SELECT events.*, impression FROM events LEFT JOIN (FROM by_request UNION ALL FROM by_time) USING (event);

SELECT
    count(*) FILTER (impression IS NOT NULL) AS joined,
    count(*) FILTER (impression IS NULL AND user_id IS NOT NULL AND us IS NOT NULL) AS organic,
    count(*) - joined - organic AS orphans,
    -- The slowest kind of feedback sets the wait, in whole minutes.
    (
        SELECT least(coalesce(max(delay), 0), {{ window_us }}) // 60000000 * 60000000
        FROM (SELECT quantile_disc(greatest(us - impression.us, 0), 0.99) AS delay FROM matched GROUP BY rank)
    ) AS delay_us
FROM matched
