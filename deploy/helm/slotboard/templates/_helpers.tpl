{{/* Takes a component. */}}
{{- define "slotboard.labels" -}}
app.kubernetes.io/name: slotboard
app.kubernetes.io/component: {{ . }}
{{- end }}

{{/* Takes the root, a name and a component. */}}
{{- define "slotboard.metadata" -}}
name: {{ index . 1 }}
namespace: {{ quote (index . 0).Release.Namespace }}
labels: {{- include "slotboard.labels" (index . 2) | nindent 2 }}
{{- end }}

{{/* Every pod but the agents has this label. */}}
{{- define "slotboard.serverLabel" -}}
app.kubernetes.io/part-of: slotboard-server
{{- end }}

{{- define "slotboard.generated" -}}
{{ .Files.Get "files/generated.yaml" }}
{{- end }}

{{- define "slotboard.publicUrl" -}}
{{- if .Values.publicUrl }}{{ .Values.publicUrl }}
{{- else if .Values.ingress.enabled }}http{{ if .Values.ingress.tlsSecret }}s{{ end }}://{{ .Values.ingress.host }}
{{- end }}
{{- end }}

{{/* A value as a variable's text. Helm would print a large number as 1e+06. */}}
{{- define "slotboard.text" -}}
{{ if kindIs "string" . }}{{ . }}{{ else }}{{ toJson . }}{{ end }}
{{- end }}

{{- define "slotboard.clusterArguments" -}}
- --context=in-cluster
{{- if .Values.allowWrites }}
- --allow-writes
{{- end }}
{{- end }}

{{- define "slotboard.hooksArguments" -}}
- --hooks-bind=:8443
- --hooks-cert=/run/slotboard/hooks/tls.crt
- --hooks-key=/run/slotboard/hooks/tls.key
{{- if .Values.hooks.clientCASecret }}
- --hooks-client-ca=/run/slotboard/clients/ca.crt
{{- end }}
{{- end }}
