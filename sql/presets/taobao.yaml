# Taobao display advertising. Every row is an ad, so the ads are treated as the items to rank.
recognised_by: [adgroup_id, pid, nonclk, clk]
logs:
  path: raw_sample.csv*
  columns: {user_id: user, item_id: adgroup_id, timestamp: time_stamp, scenario: pid}
  feedback: {click: clk}
