-- What the health suite judges, over every item shown in scope; ads have click rates of their own.
-- Days are counted back from the log's real end.
WITH
    shown AS (
        SELECT *, list_contains({{ positive | literal }}, feedback) AS positive
        FROM scoped WHERE NOT organic AND is_ad IS NOT true
    ),
    users AS MATERIALIZED (SELECT visitor, count(*) AS rows FROM shown GROUP BY visitor),
    days AS MATERIALIZED (
        SELECT ({{ end }} - least(ms, {{ end }})) // 86400000 AS age, count(*) AS rows, count(*) FILTER (positive) AS positives
        FROM shown GROUP BY age
    )
SELECT *
FROM
    (SELECT count(*) AS users, coalesce(max(rows), 0) AS busiest_rows, arg_max(visitor, (rows, visitor)) AS busiest FROM users),
    (
        SELECT
            coalesce(sum(rows), 0) AS rows,
            coalesce(sum(positives), 0) AS positives,
            coalesce(sum(rows) FILTER (age = 0), 0) AS day_rows,
            coalesce(sum(positives) FILTER (age = 0), 0) AS day_positives,
            coalesce(median(rows) FILTER (age BETWEEN 1 AND 14), 0) AS usual_rows,
            coalesce(sum(positives) FILTER (age BETWEEN 1 AND 14) / sum(rows) FILTER (age BETWEEN 1 AND 14), 0) AS usual_rate
        FROM days
    )
