# The RetailRocket e-commerce events: positive events only.
recognised_by: [visitorid, itemid, transactionid]
logs:
  path: events.csv*
  columns: {user_id: visitorid, item_id: itemid, feedback: event}
  feedback_values: {view: click, addtocart: cart, transaction: purchase}
rewards: {skip: 0, click: 1, cart: 3, purchase: 6}
