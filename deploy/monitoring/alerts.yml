# Faults of the server. Those of one cabinet, reader or door are wardn's own alerts.
groups:
  - name: wardn
    rules:
      - alert: WardnDown
        expr: up{job="wardn"} == 0 or absent(up{job="wardn"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The server or its database does not answer, or the scrape's token has ended. Doors go on deciding, but get no revocation. Run wardn doctor.
      - alert: WardnFailingRequests
        expr: sum(rate(wardn_http_requests_total{status=~"5.."}[5m])) / sum(rate(wardn_http_requests_total[5m])) > 0.05
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: More than 5% of requests fail with 5xx. Read the log, and run wardn doctor.
      - alert: WardnCabinetsGone
        expr: sum(wardn_cabinets_online) < 0.8 * max_over_time(sum(wardn_cabinets_online)[1h:1m])
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: A fifth of the cabinets of the last hour are gone. Check the broker, the proxy and the sites' networks.
      - alert: WardnEventsLate
        expr: histogram_quantile(0.99, rate(wardn_event_lag_seconds_bucket[5m])) > 2
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Events take more than 2 seconds to be stored. Check the database's disk.
      - alert: WardnEventsStuck
        expr: wardn_mailbox_event_bytes > 0 and increase(wardn_event_batch_size_count[2m]) == 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: Events wait and none is stored. The cabinets keep theirs meanwhile. Check the database.
      - alert: WardnOverloaded
        expr: rate(wardn_refused_total{what=~"change|events|frame"}[2m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A mailbox keeps refusing work, which its senders must repeat. Check the processor and the database, or add a node.
      - alert: WardnActorCrashed
        expr: increase(wardn_actor_crashes_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: An actor panicked and was restarted. That is a bug, and the log has its stack.
      - alert: WardnOutOfCluster
        expr: wardn_cluster_nodes == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: This node is no longer a member of its cluster. Check etcd.
      - alert: WardnShortOfFiles
        expr: process_open_fds{job="wardn"} / process_max_fds > 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Most of the file descriptors are in use, and each cabinet and socket takes one. Raise LimitNOFILE.
