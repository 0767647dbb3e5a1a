{{- $generated := include "slotboard.generated" . | fromYaml }}
{{- $rules := $generated.rules.read }}
{{- if .Values.allowWrites }}
{{- $rules = concat $rules $generated.rules.write }}
{{- range $generated.guardsOnly }}
---
{{ toYaml . | replace "serviceaccount:slotboard:" (printf "serviceaccount:%s:" $.Release.Namespace) }}
{{- end }}
{{- end }}
{{- if or .Values.allowWrites (and .Values.hooks.enabled .Values.hooks.webhook.enabled) }}
{{- $rules = concat $rules $generated.rules.dryRun }}
{{- range $generated.dryRunsOnly }}
---
{{ toYaml . | replace "serviceaccount:slotboard:" (printf "serviceaccount:%s:" $.Release.Namespace) }}
{{- end }}
{{- end }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "slotboard.metadata" (list . "slotboard" "server") | nindent 2 }}
{{- range $kind, $granted := dict "ClusterRole" $rules "Role" $generated.rules.leases }}
{{- $metadata := dict "name" "slotboard" "labels" (include "slotboard.labels" "server" | fromYaml) }}
{{- if eq $kind "Role" }}{{ $_ := set $metadata "namespace" $generated.namespace.metadata.name }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{- toYaml $metadata | nindent 2 }}
rules: {{- toYaml $granted | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: slotboard}
subjects:
  - {kind: ServiceAccount, name: slotboard, namespace: {{ quote $.Release.Namespace }}}
{{- end }}
