{{- with .Values.serviceMonitor }}
{{- if .enabled }}
{{- $labels := include "slotboard.labels" "metrics" | fromYaml }}
---
apiVersion: v1
kind: Service
metadata: {{- include "slotboard.metadata" (list $ "slotboard-metrics" "metrics") | nindent 2 }}
spec:
  clusterIP: None
  selector: {{- include "slotboard.serverLabel" $ | nindent 4 }}
  ports:
    - {name: http, port: 8000, targetPort: http}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: slotboard
  namespace: {{ quote $.Release.Namespace }}
  labels: {{- merge (dict) $labels .labels | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels: {{- toYaml $labels | nindent 6 }}
  endpoints:
    - port: http
      interval: {{ .interval }}
      {{- if or .tokenSecret (hasKey $.Values.secrets "SLOTBOARD_METRICS_TOKEN") }}
      authorization:
        credentials:
          name: {{ default "slotboard-settings" .tokenSecret | quote }}
          key: SLOTBOARD_METRICS_TOKEN
      {{- end }}
{{- end }}
{{- end }}
