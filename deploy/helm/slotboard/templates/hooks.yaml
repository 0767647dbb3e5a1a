{{- if .Values.hooks.enabled }}
{{- $certificate := .Values.hooks.certificate }}
{{- $metadata := include "slotboard.metadata" (list . "slotboard-hooks" "hooks") }}
{{- $host := printf "slotboard-hooks.%s.svc" .Release.Namespace }}
{{- $names := list $host (print $host ".cluster.local") }}
{{- $authority := "" }}
---
apiVersion: v1
kind: Service
metadata: {{- $metadata | nindent 2 }}
spec:
  selector: {{- include "slotboard.labels" (ternary "hooks" "web" (eq .Values.mode "scaled")) | nindent 4 }}
  ports:
    - {name: hooks, port: 443, targetPort: hooks}
---
apiVersion: v1
kind: Secret
metadata: {{- include "slotboard.metadata" (list . "slotboard-webhook" "hooks") | nindent 2 }}
data:
  SLOTBOARD_WEBHOOK_KEY: {{ include "slotboard.webhookKey" . | b64enc | quote }}

{{- if $certificate.existingSecret }}
{{- $authority = required "hooks.certificate.existingSecret needs hooks.certificate.authority" $certificate.authority | b64enc }}
{{- else if $certificate.issuerRef }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {{- $metadata | nindent 2 }}
spec:
  secretName: slotboard-hooks
  dnsNames: {{ toJson $names }}
  issuerRef: {{ toJson $certificate.issuerRef }}
{{- else }}
{{- $data := (lookup "v1" "Secret" .Release.Namespace "slotboard-hooks").data }}
{{- if not $data }}
{{- $issuer := genCA "slotboard-hooks" 3650 }}
{{- $pair := genSignedCert "slotboard-hooks-server" nil $names 3650 $issuer }}
{{- $data = dict "ca.crt" (b64enc $issuer.Cert) "tls.crt" (b64enc $pair.Cert) "tls.key" (b64enc $pair.Key) }}
{{- end }}
{{- $authority = get $data "ca.crt" }}
---
apiVersion: v1
kind: Secret
metadata: {{- $metadata | nindent 2 }}
type: kubernetes.io/tls
data: {{- toYaml $data | nindent 2 }}
{{- end }}

{{- if .Values.hooks.webhook.enabled }}
{{- $configuration := (include "slotboard.generated" . | fromYaml).webhook }}
{{- $webhook := first $configuration.webhooks }}
{{- $_ := set $webhook.clientConfig.service "namespace" .Release.Namespace }}
{{- $_ := set $webhook.clientConfig.service "name" "slotboard-hooks" }}
{{- /* As controlplane/webhook_secret.py computes it. */}}
{{- $secret := print "slotboard-webhook:in-cluster:" (include "slotboard.webhookKey" .) | sha256sum }}
{{- $_ := set $webhook.clientConfig.service "path" (print $webhook.clientConfig.service.path "/" $secret) }}
{{- if $authority }}
{{- $_ := set $webhook.clientConfig "caBundle" $authority }}
{{- else }}
{{- $_ := set $configuration.metadata "annotations" (dict "cert-manager.io/inject-ca-from" (print .Release.Namespace "/slotboard-hooks")) }}
{{- end }}
{{- $_ := set $webhook "failurePolicy" (ternary "Fail" "Ignore" .Values.hooks.webhook.failClosed) }}
{{- $others := first $webhook.namespaceSelector.matchExpressions }}
{{- $exempt := concat $others.values .Values.hooks.webhook.exemptNamespaces (list .Release.Namespace) }}
{{- $_ := set $others "values" (uniq $exempt | sortAlpha) }}
---
{{ toYaml $configuration }}
{{- end }}
{{- end }}
