-- Macros that read values as people and programs spell them. Each gives NULL for what it cannot read.

CREATE OR REPLACE MACRO is_blank(x) AS x IS NULL OR strlen(x) = 0 OR strlen(x) <= 9 AND x[1] NOT BETWEEN '0' AND '9'
    AND lower(x) IN ('na', 'n/a', '#n/a', '<na>', 'nan', 'nat', 'null', '(null)', 'none', 'nil', 'undefined', '\n', '-');

CREATE OR REPLACE MACRO trimmed(x) AS
    CASE WHEN ascii(x) BETWEEN 33 AND 126 AND NOT ends_with(x, ' ') AND NOT ends_with(x, chr(160)) THEN x
    ELSE trim(x, ' ' || chr(9) || chr(160) || chr(8239)) END;

CREATE OR REPLACE MACRO read_flag(x) AS CASE
    WHEN x = '0' THEN false
    WHEN x = '1' THEN true
    WHEN lower(x) IN ('false', 'f', 'no', 'n') THEN false
    WHEN lower(x) IN ('true', 't', 'yes', 'y') THEN true
    WHEN regexp_full_match(x, '\d+([.,]0+)?') THEN NOT regexp_full_match(x, '0+([.,]0+)?')
END;

-- `1,234` and `1.234` mean a thousandfold more or less, depending on the decimal mark.
CREATE OR REPLACE MACRO is_ambiguous_number(x) AS
{% if decimal %} false
{% else %} regexp_full_match(x, '-?[1-9]\d{0,2}[,{{ "." if doubts_points }}]\d{3}')
{% endif %};

CREATE OR REPLACE MACRO read_spaceless_number(x) AS CASE
    {% if decimal != "," %}
    WHEN regexp_full_match(x, '-?[1-9]\d{0,2}(,\d{3})+(\.\d+)?') THEN try_cast(replace(x, ',', '') AS DOUBLE)
    {% endif %}
    WHEN regexp_full_match(x, '-?[1-9]\d{0,2}(\.\d{3})+(,\d+)?') AND ({{ decimal == "," }} OR try_cast(x AS DOUBLE) IS NULL)
        THEN try_cast(replace(replace(x, '.', ''), ',', '.') AS DOUBLE)
    ELSE try_cast(replace(x, ',', '.') AS DOUBLE)
END;

CREATE OR REPLACE MACRO read_number(x) AS coalesce(
    {% if decimal != "," %} try_cast(x AS DOUBLE), {% endif %}
    read_spaceless_number(replace(regexp_replace(x, '(\d)[\s\x{a0}\x{202f}''’](\d{3})', '\1\2', 'g'), '−', '-'))
);

-- A list is written `["a", "b"]`, or as its parts with a separator between them.
CREATE OR REPLACE MACRO read_list(x, separator) AS
    CASE WHEN starts_with(x, '[') THEN try_cast(x AS VARCHAR[]) ELSE regexp_split_to_array(x, separator) END;

-- Times become UTC epoch microseconds. The connection's time zone applies where no offset is written.
CREATE OR REPLACE MACRO local_time(x) AS epoch_us(x{{ "::TIMESTAMPTZ" if timezone != "UTC" }});

CREATE OR REPLACE MACRO read_epoch(n) AS try_cast(CASE
    {% if time_format == "seconds" %} WHEN true THEN n * 1e6
    {% elif time_format == "excel" %} WHEN true THEN local_time(make_timestamp(try_cast(round((n - 25569) * 864e2) * 1e6 AS BIGINT)))
    {% endif %}
    WHEN n BETWEEN 19700101 AND 21001231 THEN local_time(try_strptime(n::BIGINT::VARCHAR, '%Y%m%d'))
    WHEN n BETWEEN 1.97e13 AND 2.1e13 THEN local_time(try_strptime(n::BIGINT::VARCHAR, '%Y%m%d%H%M%S'))
    WHEN n BETWEEN 1e8 AND 1e10 THEN n * 1e6
    WHEN n BETWEEN 1e11 AND 1e13 THEN n * 1e3
    WHEN n BETWEEN 1e14 AND 1e16 THEN n
    WHEN n BETWEEN 1e17 AND 1e19 THEN n / 1e3
END AS BIGINT);

CREATE OR REPLACE MACRO time_parts(x) AS regexp_extract(
    x,
    '(?i)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +)?([a-z]+|\d+)(?:st|nd|rd|th)?[-/., ]+([a-z]+|\d+)(?:st|nd|rd|th)?'
    || '[-/., ]+(\d+)(?:(?:[T, ]+| at )(\d\d?):(\d\d)(?::(\d\d(?:[.,]\d+)?))?[\s\x{202f}]*([ap]m)?\s*(\S*))?$',
    ['a', 'b', 'c', 'hour', 'minute', 'second', 'half', 'zone']
);

CREATE OR REPLACE MACRO is_day_and_month(p) AS
    regexp_full_match(p.a || '/' || p.b, '\d\d?/\d\d?');

CREATE OR REPLACE MACRO read_date(p) AS CASE
    WHEN strlen(p.a) = 4 AND p.a < ':' THEN try_strptime(concat_ws(' ', p.a, p.b, p.c), ['%Y %m %d', '%Y %b %d'])
    WHEN strlen(p.c) NOT IN (2, 4) THEN NULL
    WHEN is_day_and_month(p) THEN try_strptime(
        {% if date_order == "month_first" %} concat_ws(' ', p.b, p.a, p.c)
        {% elif date_order == "day_first" %} concat_ws(' ', p.a, p.b, p.c)
        {% else %} CASE WHEN p.a = p.b THEN concat_ws(' ', p.a, p.b, p.c) END
        {% endif %}, ['%d %m %y', '%d %m %Y'])
    ELSE try_strptime(
        CASE WHEN p.a < ':' THEN concat_ws(' ', p.a, p.b[:3], p.c) ELSE concat_ws(' ', p.b, p.a[:3], p.c) END,
        ['%d %b %y', '%d %b %Y'])
END;

-- DuckDB takes a zone that it does not know for UTC. Names with two meanings (CST, IST, BST) are left out.
CREATE OR REPLACE MACRO read_zone(x) AS CASE
    WHEN regexp_matches(x, '^([-+]|Z?$)') THEN x
    WHEN regexp_matches(x, '^(UTC|GMT)[-+]') THEN x[4:]
    WHEN contains(x, '/') THEN ' ' || x
    ELSE MAP {
        'UTC': 'Z', 'GMT': 'Z', 'CET': '+01', 'CEST': '+02', 'EET': '+02', 'EEST': '+03', 'JST': '+09', 'KST': '+09',
        'EST': '-05', 'EDT': '-04', 'MST': '-07', 'MDT': '-06', 'PST': '-08', 'PDT': '-07'
    }[upper(x)]
END;

CREATE OR REPLACE MACRO read_spelled_time(x) AS list_transform([time_parts(x)], lambda p: epoch_us(try_cast(
    strftime(read_date(p), '%Y-%m-%d') || CASE WHEN p.hour = '' THEN '' ELSE concat(
        ' ',
        CASE lower(p.half) WHEN 'am' THEN p.hour::INT % 12 WHEN 'pm' THEN p.hour::INT % 12 + 12 ELSE p.hour::INT END,
        ':', p.minute, ':', coalesce(nullif(replace(p.second, ',', '.'), ''), '00')
    ) || read_zone(p.zone) END AS TIMESTAMPTZ)))[1];

CREATE OR REPLACE MACRO read_time(x) AS
{% if time_format and "%" in time_format %} local_time(try_strptime(x, {{ time_format | literal }}))
{% else %} coalesce(
    CASE
        WHEN x LIKE '____-__-__%' THEN CASE
            WHEN ends_with(x, 'Z') AND x[-2] < 'A' {% if timezone == "UTC" %} OR strlen(x) = 19 AND x LIKE '%:__' {% endif %}
                THEN epoch_us(try_cast(x AS TIMESTAMP))
            WHEN ends_with(x, ' UTC') THEN epoch_us(try_cast(x AS TIMESTAMP))
            WHEN NOT regexp_matches(x, '[a-zA-Z]{2}') THEN epoch_us(try_cast(x AS TIMESTAMPTZ)) END
        WHEN NOT contains(x, 'E') THEN read_epoch(read_number(x))  -- 1.7E+12 has lost its digits
    END,
    read_spelled_time(x)
)
{% endif %};
