# MIND, the Microsoft News Dataset. The order within a page was shuffled, so it has no positions,
# and the clicks in `history` have no times, so they are not read.
recognised_by: []
logs:
  path: behaviors.tsv*
  header: [request_id, user_id, timestamp, history, impressions]
  date_order: month_first
  query: |
    SELECT _row, request_id, user_id, timestamp, split_part(shown, '-', 1) AS item_id, split_part(shown, '-', 2) AS clicked
    FROM (SELECT *, unnest(string_split(trim(impressions), ' ')) AS shown FROM source)
  feedback: {click: clicked}
items:
  path: news.tsv*
  quoted: false
  header: [item_id, category, subcategory, title, abstract, url, title_entities, abstract_entities]
features:
  item: [subcategory]
page: {size: 10}
