{{- $database := or .Values.existingSecret (get .Values.secrets "SLOTBOARD_DATABASE_URL") (get .Values.env "SLOTBOARD_DATABASE_URL") }}
{{- if and (ne .Values.mode "scaled") (not $database) (eq (include "slotboard.installedCommand" .) "web") }}
{{- fail "This release keeps its data in PostgreSQL, and mode=embedded would start without it. Keep SLOTBOARD_DATABASE_URL and SLOTBOARD_SECRET_KEY; or back up, uninstall, install and restore." }}
{{- end }}
{{- if eq .Values.mode "scaled" }}
{{- range list "SLOTBOARD_DATABASE_URL" "SLOTBOARD_REDIS_URL" "SLOTBOARD_SECRET_KEY" }}
{{- if not (or $.Values.existingSecret (get $.Values.secrets .) (get $.Values.env .)) }}
{{- fail (printf "mode=scaled needs secrets.%s, or an existingSecret that has it" .) }}
{{- end }}
{{- end }}
{{- /* Not a Helm hook, which would run before its account exists. A Job cannot be edited, so each
       different one has a name of its own. The other pods wait for it. */}}
{{- $pod := include "slotboard.pod" (dict "root" . "command" "migrate") }}
{{- $name := print "slotboard-migrate-" (sha256sum $pod | trunc 8) }}
---
apiVersion: batch/v1
kind: Job
metadata: {{- include "slotboard.metadata" (list . $name "migrate") | nindent 2 }}
spec:
  backoffLimit: 20
  template: {{- $pod | nindent 4 }}
{{- else if not .Values.persistence.existingClaim }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "slotboard.metadata" (list . "slotboard" "web") | nindent 2 }}
  annotations:
    helm.sh/resource-policy: keep
spec:
  accessModes: [ReadWriteOnce]
  {{- with .Values.persistence.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests:
      storage: {{ quote .Values.persistence.size }}
{{- end }}
{{- if .Values.secrets }}
---
apiVersion: v1
kind: Secret
metadata: {{- include "slotboard.metadata" (list . "slotboard-settings" "server") | nindent 2 }}
data:
  {{- range $name, $value := .Values.secrets }}
  {{ $name }}: {{ include "slotboard.text" $value | b64enc | quote }}
  {{- end }}
{{- end }}
