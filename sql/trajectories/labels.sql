SELECT {{ column }} FROM scoped WHERE {{ column }} IS NOT NULL GROUP BY 1 ORDER BY count(*) DESC, 1
