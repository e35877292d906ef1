-- Numbering the rows takes a read on one thread.
-- Every cell is text. A cell that the line lacks is NULL, which tells a short row from an empty cell.
CREATE OR REPLACE VIEW raw AS
SELECT
    {% for name in names %}{% if name %} nullif(c{{ loop.index }}, '') AS {{ name | identifier }}, {% endif %}{% endfor %}
    _row,
    CASE
        WHEN c{{ required }} IS NULL THEN 'the row has too few fields'
        WHEN surplus != '' OR more != '' THEN 'the row has too many fields'
    END AS _fault
FROM (
    SELECT *, {{ "row_number() OVER ()" if numbered else "NULL::BIGINT" }} AS _row
    FROM read_csv(
        {{ path | literal }}, auto_detect = false, header = false, skip = {{ skip_records }}, compression = 'none',
        delim = {{ delimiter | literal }}, {% if quoted %} quote = '"', escape = '"', {% else %} quote = '', escape = '', {% endif %}
        nullstr = chr(1), hive_partitioning = false,
        strict_mode = false, null_padding = true, parallel = {{ not numbered }},
        columns = { {% for name in names %} c{{ loop.index }}: 'VARCHAR', {% endfor %} surplus: 'VARCHAR', more: 'VARCHAR' }
    )
)
WHERE CASE WHEN ascii(c1) > 32 THEN true
    ELSE trim(concat({% for name in names[:12] %} c{{ loop.index }}, {% endfor %} surplus), ' ' || chr(9)) != '' END
