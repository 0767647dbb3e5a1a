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

{{/* A variable's value: the one given, or else a random one that upgrades keep. Takes the root, the
     variable, and the Secret that holds it. */}}
{{- define "slotboard.generatedSecret" -}}
{{- $ := index . 0 }}
{{- $name := index . 1 }}
{{- $made := printf "generated %s" $name }}
{{- if not (hasKey $.Values $made) }}{{/* Every template must see the same one. */}}
{{- $kept := get ((lookup "v1" "Secret" $.Release.Namespace (index . 2)).data | default dict) $name | b64dec }}
{{- $_ := set $.Values $made (coalesce (get $.Values.env $name) (get $.Values.secrets $name) $kept (randAlphaNum 48)) }}
{{- end }}
{{- include "slotboard.text" (get $.Values $made) | trim }}
{{- end }}

{{- define "slotboard.webhookKey" -}}
{{ include "slotboard.generatedSecret" (list . "SLOTBOARD_WEBHOOK_KEY" "slotboard-webhook") }}
{{- end }}

{{/* Empty unless the ServiceMonitor needs a token that no Secret of the user's holds. */}}
{{- define "slotboard.metricsToken" -}}
{{- with .Values.serviceMonitor }}
{{- if and .enabled (not .tokenSecret) (not (hasKey $.Values.secrets "SLOTBOARD_METRICS_TOKEN")) }}
{{- include "slotboard.generatedSecret" (list $ "SLOTBOARD_METRICS_TOKEN" "slotboard-metrics") }}
{{- end }}
{{- end }}
{{- end }}

{{/* When scaled out: the claim that the embedded mode left behind, if there is one. */}}
{{- define "slotboard.formerClaim" -}}
{{- if .Values.persistence.existingClaim }}{{ .Values.persistence.existingClaim }}
{{- else }}
{{- with lookup "v1" "PersistentVolumeClaim" .Release.Namespace "slotboard" }}
{{- if not .metadata.deletionTimestamp }}slotboard{{ end }}
{{- end }}
{{- end }}
{{- end }}

{{/* The command that the installed Deployment runs: `serve`, `web`, or nothing. */}}
{{- define "slotboard.installedCommand" -}}
{{- with lookup "apps/v1" "Deployment" .Release.Namespace "slotboard" }}
{{- first (first .spec.template.spec.containers).args }}
{{- end }}
{{- end }}
