# KuaiRand, by Gao et al. (CIKM 2022), Kuaishou. Play and stay times are outcomes, never inputs.
recognised_by: [video_id, time_ms, is_click, is_hate, long_view, tab]
logs:
  path: log_standard*.csv*
  columns: {item_id: video_id, timestamp: time_ms, scenario: tab, value: play_time_ms}
  feedback:
    click: is_click
    long_view: long_view
    profile_enter: is_profile_enter
    like: is_like
    comment: is_comment
    forward: is_forward
    follow: is_follow
    hate: is_hate
items:
  path: video_features_basic*.csv*
  columns: {item_id: video_id, category: tag}
users:
  path: user_features*.csv*
features:
  item: [author_id, video_type, upload_type, music_type, video_duration]
  user: [user_active_degree, is_video_author, follow_user_num, fans_user_num, friend_user_num, register_days]
  categorical: [music_type, is_video_author]
rewards: {skip: 0, click: 1, long_view: 1.5, profile_enter: 2, like: 3, comment: 3, forward: 3, follow: 4, hate: -3}
