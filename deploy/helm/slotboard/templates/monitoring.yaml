{{- with .Values.serviceMonitor }}
{{- if .enabled }}
{{- $labels := include "slotboard.labels" "metrics" | fromYaml }}
{{- $tokenSecret := default "slotboard-settings" .tokenSecret }}
{{- with include "slotboard.metricsToken" $ }}
{{- $tokenSecret = "slotboard-metrics" }}
---
apiVersion: v1
kind: Secret
metadata: {{- include "slotboard.metadata" (list $ $tokenSecret "metrics") | nindent 2 }}
data:
  SLOTBOARD_METRICS_TOKEN: {{ b64enc . | quote }}
{{- end }}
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
      authorization:
        credentials:
          name: {{ quote $tokenSecret }}
          key: SLOTBOARD_METRICS_TOKEN
{{- end }}
{{- end }}
