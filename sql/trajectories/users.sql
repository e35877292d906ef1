-- MD5 keeps a user's split the same across runs, machines and library versions.
SELECT (md5_number_lower(min(user_id)) % 100)::INT AS percentile FROM scoped GROUP BY visitor ORDER BY visitor
