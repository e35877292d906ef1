-- `shaped` is the file after its partition folders and the user's query.
CREATE OR REPLACE VIEW partitioned AS
SELECT * {% for name, value in partitions.items() %}, {{ value | literal }} AS {{ name | identifier }} {% endfor %} FROM raw;

{% if query %}
CREATE OR REPLACE VIEW source AS SELECT * EXCLUDE (_fault) FROM partitioned WHERE _fault IS NULL;
CREATE OR REPLACE VIEW shaped AS
SELECT * FROM query({{ query | literal }})
UNION ALL BY NAME
SELECT _row, _fault FROM partitioned WHERE _fault IS NOT NULL
{% else %}
CREATE OR REPLACE VIEW shaped AS SELECT * FROM partitioned
{% endif %}
