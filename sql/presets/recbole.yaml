# RecBole's atomic files, such as its MovieLens-100K. Every interaction is a positive event; add
# `rating: {column: "rating:float", threshold: 4}` under `logs` to make low ratings skips.
recognised_by: ["user_id:token", "item_id:token", "timestamp:float"]
logs:
  path: "*.inter"
  columns: {user_id: "user_id:token", item_id: "item_id:token", timestamp: "timestamp:float"}
