# The OTTO recommender data set: a session on each line, positive events only.
recognised_by: [session, events]
logs:
  path: "*train.jsonl*"
  query: |
    SELECT _row, session AS session_id, event.aid AS item_id, event.ts AS timestamp, event.type AS feedback
    FROM (SELECT _row, session, unnest(events) AS event FROM source)
  feedback_values: {clicks: click, carts: cart, orders: order}
rewards: {skip: 0, click: 1, cart: 3, order: 6}
