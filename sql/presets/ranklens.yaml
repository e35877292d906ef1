# RankLens, by Roman Grebennikov, Metarank. One file holds items, rankings and clicks.
recognised_by: [event, ranking, items, fields]
logs:
  path: events.jsonl*
  impression: shown
  attribution_hours: 0
  query: |
    SELECT _row, "user" AS user_id, session AS session_id, id AS request_id, timestamp, 'shown' AS feedback,
        unnest(items).id AS item_id, generate_subscripts(items, 1) - 1 AS position
    FROM source WHERE event = 'ranking'
    UNION ALL
    SELECT _row, "user", session, ranking, timestamp, type, item, NULL
    FROM source WHERE event = 'interaction'
items:
  query: |
    SELECT _row, item AS item_id, field['genres'] AS category, field['director']->>'$' AS director,
        field['popularity'] AS popularity, field['vote_avg'] AS vote_avg, field['vote_cnt'] AS vote_cnt,
        field['budget'] AS budget, field['runtime'] AS runtime, field['release_date'] AS release_date
    FROM (SELECT *, map_from_entries(fields) AS field FROM source WHERE event = 'item')
features:
  item: [director, popularity, vote_avg, vote_cnt, budget, runtime, release_date]
