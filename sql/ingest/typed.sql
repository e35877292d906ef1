-- `typed` reads each cell as its kind, and names the first thing wrong with the row.
CREATE OR REPLACE VIEW typed AS
WITH written AS (
    SELECT
        {% for field in fields %}
        {% set cell = field.name | identifier %}
        {% if field.is_native %} {{ cell }}{{ "::TIMESTAMPTZ" if field.type == "TIMESTAMPTZ_NS" }}
        {% elif field.type == "BLOB" %} coalesce(try(decode({{ cell }})), {{ cell }}::VARCHAR)
        {% elif field.is_float %} regexp_replace({{ cell }}::VARCHAR, '\.0$', '')
        {% else %} trimmed({{ cell }}::VARCHAR) {% endif %} AS w{{ loop.index }},
        {% endfor %}
        COLUMNS('^_(row|fault|slot)$')
    FROM cells
),
parsed AS (
    SELECT *,
        {% for field in fields %}
        {% set cell = "w" ~ loop.index %}
        {% if field.kind == "id" %} CASE WHEN NOT is_blank({{ cell }}) THEN {{ cell }} END
        {% elif field.kind == "text" %} CASE WHEN {{ cell }} NOT IN ('', '\N', 'NULL', 'null') THEN {{ cell }} END
        {% elif field.kind == "feature" %} CASE
            WHEN {{ cell }} IN ('', '\N', 'NULL', 'null') THEN NULL
            WHEN regexp_matches({{ cell }}, '^[-−]?\d.*[,{{ "." if decimal == "," }}\s\x{a0}\x{202f}]|^−')
                THEN coalesce(read_number({{ cell }})::VARCHAR, {{ cell }})
            ELSE {{ cell }} END
        {% elif field.kind == "list" %}
            list_filter(list_transform(
                {% if field.is_native %} {{ cell }}::VARCHAR[] {% else %} read_list({{ cell }}, {{ category_separator | literal }}) {% endif %},
                lambda part: trimmed(part)), lambda part: NOT is_blank(part))
        {% elif field.kind == "flag" %} read_flag({{ cell }})
        {% elif field.kind == "time" and field.is_native %}
            {% if field.is_number %} read_epoch({{ cell }}::DOUBLE) {% else %} local_time({{ cell }}) {% endif %}
        {% elif field.kind == "time" %} read_time({{ cell }})
        {% elif field.is_native %} nullif({{ cell }}::DOUBLE, 'nan')
        {% else %} nullif(read_number({{ cell }}), 'nan')
        {% endif %} AS {{ field.name | identifier }}{{ "," if not loop.last }}
        {% endfor %}
    FROM written
)
SELECT
    {% for field in fields %} {{ field.name | identifier }}, {% endfor %}
    COLUMNS('^_(row|slot)$'),
    CASE
        WHEN _fault IS NOT NULL THEN [_fault, NULL]
        {% for field in fields %}
        {% set cell, value = "w" ~ loop.index, field.name | identifier %}
        {% macro reject(why) %} THEN [{{ (field.column ~ " " ~ why) | literal }}, {{ cell }}::VARCHAR] {% endmacro %}
        {% if field.kind == "id" %}
        WHEN contains({{ cell }}, '+') AND regexp_full_match({{ cell }}, '\d([.,]\d+)?[eE]\+\d+')
            {{ reject("was rounded to a float, as spreadsheets do; export ids as text") }}
        WHEN starts_with({{ cell }}, '{') AND contains({{ cell }}, ':') {{ reject("is an object; pick its id with a `query`") }}
        {% elif field.kind == "time" and not field.is_native %}
        WHEN CASE WHEN {{ value }} IS NULL THEN {{ not date_order }} AND is_day_and_month(time_parts({{ cell }})) END
            {{ reject(ambiguous.date) }}
        {% elif field.kind in ("number", "feature") and not field.is_native %}
        WHEN is_ambiguous_number({{ cell }}) {{ reject(ambiguous.number) }}
        {% endif %}
        {% if field.kind in expected %}
        WHEN CASE WHEN {{ value }} IS NULL THEN NOT is_blank({{ cell }}::VARCHAR) END {{ reject("is not " ~ expected[field.kind]) }}
        {% endif %}
        {% if field.required %} WHEN {{ value }} IS NULL {{ reject("is missing") }} {% endif %}
        {% if field.name == "propensity" %}
        WHEN {{ value }} <= 0 OR {{ value }} > 1 {{ reject("is not above 0 and at most 1") }}
        {% elif field.name == "timestamp" %}
        WHEN {{ value }} NOT BETWEEN 0 AND 253402300799000000 {{ reject("is not between the years 1970 and 9999") }}
        {% elif field.kind == "integer" %}
        WHEN {{ value }} NOT BETWEEN 0 AND 32767 OR {{ value }} != floor({{ value }}) {{ reject("is not a whole number from 0 to 32767") }}
        {% elif field.kind == "number" %}
        WHEN isinf({{ value }}) {{ reject("is infinite") }}
        {% endif %}
        {% endfor %}
    END AS _problem
FROM parsed
