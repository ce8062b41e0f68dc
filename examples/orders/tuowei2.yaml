# Groups that are named here collect messages from the start, even before their service first runs.
tuowei2:
  log-level: warn
  groups:
    inventory:
      events: [order.created, order.cancelled]
    points:
      events: [order.paid]
    reports:
      events: ["order.*"]
