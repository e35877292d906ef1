SELECT max(us) // 1000 AS last, count(*) AS rows, count(*) FILTER (served) AS served
FROM staged WHERE us IS NOT NULL
GROUP BY us // 3600000000
ORDER BY last
