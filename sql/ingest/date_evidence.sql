-- A first part above 12 with a two-digit year could also be a year, so it proves nothing.
SELECT bool_or(p.a::INT > 12 AND strlen(p.c) = 4) AS day_first, bool_or(p.b::INT > 12 AND p.a::INT <= 12) AS month_first
FROM (SELECT time_parts(trimmed(unnest([{% for name in names %} {{ name | identifier }}::VARCHAR, {% endfor %}]))) AS p FROM cells)
WHERE is_day_and_month(p)
