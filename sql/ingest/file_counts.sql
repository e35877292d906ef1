SELECT
    count(*) AS rows,
    count(reason) AS rejected,
    max(_row) AS last_row,
    {{ "min(position) FILTER (reason IS NULL)" if "position" in names else "NULL" }} AS first_position,
    {{ "count(*) FILTER (joins AND reason IS NULL)" if "joins" in names else "0" }} AS events
FROM read_parquet({{ path | literal }}, hive_partitioning = false)
