SELECT
    max(epoch_ms(timestamp)) AS last,
    count(*) AS rows,
    coalesce(max(epoch_ms(timestamp)) FILTER (NOT waiting), 0) AS last_settled,
    count(*) FILTER (waiting) AS waiting,
    count(*) FILTER (anonymous) AS anonymous,
    count(*) FILTER (served) AS served,
    count(*) FILTER (NOT served AND NOT organic AND is_ad IS NOT true) AS own,
    count(*) FILTER (NOT served AND is_ad IS NOT true AND coalesce(feedback, 'skip') = 'skip') AS own_skips
FROM read_parquet({{ parts | literal }}, hive_partitioning = false)
GROUP BY epoch_ms(timestamp) // 3600000
ORDER BY last
