{{- $scaled := eq .Values.mode "scaled" }}
{{- $commands := ternary (list "web" "worker" "beat") (list "serve") $scaled }}
{{- if and $scaled .Values.hooks.enabled }}{{ $commands = append $commands "hooks" }}{{ end }}
{{- /* The embedded pod must stop before its data can move, and the new pods wait for that data. */}}
{{- $moving := and $scaled (include "slotboard.formerClaim" .) (ne (include "slotboard.installedCommand" .) "web") }}
{{- range $command := $commands }}
{{- $component := ternary "web" $command (eq $command "serve") }}
{{- $name := ternary "slotboard" (print "slotboard-" $command) (eq $component "web") }}
{{- $single := has $command (list "serve" "beat") }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "slotboard.metadata" (list $ $name $component) | nindent 2 }}
spec:
  replicas: {{ if $single }}1{{ else }}{{ (get $.Values $component).replicas }}{{ end }}
  strategy:
    type: {{ ternary "Recreate" "RollingUpdate" (or $single (and (eq $command "web") (not (empty $moving)))) }}
  selector:
    matchLabels: {{- include "slotboard.labels" $component | nindent 6 }}
  template: {{- include "slotboard.pod" (dict "root" $ "command" $command) | nindent 4 }}
{{- if has $command (list "web" "hooks") }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "slotboard.metadata" (list $ $name $component) | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "slotboard.labels" $component | nindent 6 }}
{{- end }}
{{- end }}
---
apiVersion: v1
kind: Service
metadata: {{- include "slotboard.metadata" (list . "slotboard" "web") | nindent 2 }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "slotboard.labels" "web" | nindent 4 }}
  ports:
    - {name: http, port: 80, targetPort: http}
