# The Open Bandit Dataset, by Saito et al., ZOZO. One campaign of one logging policy, such as random/all.
recognised_by: [propensity_score, user_feature_0, click]
logs:
  path: "[amw][leo][lnm]*.csv*"  # all, men or women
  anonymous: true
  columns: {propensity: propensity_score}
  feedback: {click: click}
items:
  path: item_context.csv*
  columns: {category: item_feature_1}
features:
  item: [item_feature_0, item_feature_2, item_feature_3]
  context: [user_feature_0, user_feature_1, user_feature_2, user_feature_3]
