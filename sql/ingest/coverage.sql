SELECT coalesce(avg(({{ key }} IN (SELECT {{ key }} FROM read_parquet({{ table | literal }}, hive_partitioning = false)))::INT), 1)
FROM read_parquet({{ events | literal }}, hive_partitioning = false)
{% if key == "user_id" %} WHERE NOT anonymous {% endif %}
