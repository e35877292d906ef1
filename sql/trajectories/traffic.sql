SELECT ms // 60000 AS minute, count(*) AS rows, bool_or(served) AS served FROM scoped WHERE NOT organic GROUP BY 1 ORDER BY 1
