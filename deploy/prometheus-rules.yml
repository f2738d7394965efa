# Alerts for an OC-Cam agent that Prometheus scrapes as the job "occam". The agent holds each alarm back until it is
# sure, so those rules have no delay of their own.
groups:
  - name: occam
    rules:
      - alert: OccamAgentDown
        expr: up{job="occam"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The agent at {{ $labels.instance }} does not answer, so no other alarm can come. Start it again."
      - alert: OccamRigStopped
        expr: occam_alarm{kind=~"silent|blind|camera_moved"} == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.rig }} gives no answers to act on: {{ $labels.kind }}. The page's Fleet says what to do."
      - alert: OccamNeedsAttention
        expr: occam_alarm{kind!~"silent|blind|camera_moved"} == 1
        labels: {severity: warning}
        annotations:
          summary: "{{ or $labels.rig \"The host\" }}: {{ $labels.kind }}. The page's Fleet says what to do."
      - alert: OccamResultsLost
        expr: increase(occam_lost_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.rig }} has dropped results. Give it a larger spool or a faster link."
      - alert: OccamHostProblem
        expr: occam_host_problems > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The store or an output of {{ $labels.instance }} has a fault. The page names it."
