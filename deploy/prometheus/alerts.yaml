# Example rules for Prometheus. Every web replica gives the same figures, hence `max`.
groups:
  - name: slotboard
    rules:
      - alert: SlotboardCriticalFinding
        expr: max by (cluster, kind) (slotboard_findings_unacknowledged{severity="critical"}) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} {{ $labels.kind }} in {{ $labels.cluster }}"
          description: "See /findings/?cluster={{ $labels.cluster }}&kind={{ $labels.kind }}."

      - alert: SlotboardSlotsUnusable
        expr: >-
          max by (cluster, kind)
          (slotboard_findings_unacknowledged{kind=~"leak|blocked|node_gone|stale_peer", severity="warning"})
          > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} slots in {{ $labels.cluster }} cannot be claimed ({{ $labels.kind }})"
          description: "Each finding shows its repair."

      - alert: SlotboardAgentSilent
        expr: max by (cluster) (slotboard_findings{kind="agent_silent"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The agent is silent on {{ $value }} nodes in {{ $labels.cluster }}"

      - alert: SlotboardRepairFailed
        expr: max by (cluster) (slotboard_recent_repairs{outcome="failed"}) > 0
        labels: {severity: warning}
        annotations:
          summary: "A repair in {{ $labels.cluster }} failed in the last hour"
          description: "See /findings/repairs/?cluster={{ $labels.cluster }}."

      - alert: SlotboardClusterUnobserved
        expr: max by (cluster) (slotboard_cluster_current) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Slotboard cannot watch {{ $labels.cluster }}, so its findings are out of date"

      - alert: SlotboardDiskFull
        expr: max(slotboard_disk_full) == 1
        labels: {severity: critical}
        annotations:
          summary: "The disk of Slotboard's database is full, so it saves nothing"
