{{/* The pod template of one of the server's commands. Takes `root` and `command`. */}}
{{- define "slotboard.pod" -}}
{{- $ := .root }}
{{- $values := .root.Values }}
{{- $embedded := eq .command "serve" }}
{{- $component := ternary "web" .command $embedded }}
{{- $job := eq .command "migrate" }}
{{- $hooks := and $values.hooks.enabled (has .command (list "serve" "hooks")) }}
{{- $env := dict "SLOTBOARD_DATA_DIR" "/var/lib/slotboard" }}
{{- with include "slotboard.publicUrl" $ }}
{{- $_ := set $env "SLOTBOARD_PUBLIC_URL" . }}
{{- end }}
{{- with $values.alertmanager.urls }}
{{- $_ := set $env "SLOTBOARD_ALERTMANAGER_URL" (join "," .) }}
{{- end }}
{{- with $values.alertmanager.ca }}
{{- $_ := set $env "SLOTBOARD_ALERTMANAGER_CA" . }}
{{- end }}
{{- $service := printf "slotboard.%s" $.Release.Namespace }}
{{- $hosts := printf "slotboard,%[1]s,%[1]s.svc,%[1]s.svc.cluster.local" $service }}
{{- with coalesce (get $values.env "SLOTBOARD_ALLOWED_HOSTS") (get $values.secrets "SLOTBOARD_ALLOWED_HOSTS") }}
{{- $hosts = print $hosts "," . }}
{{- end }}
{{- $env = mergeOverwrite $env $values.env (dict "SLOTBOARD_ALLOWED_HOSTS" $hosts) }}
{{- $claim := "" }}
{{- if $embedded }}{{ $claim = default "slotboard" $values.persistence.existingClaim }}{{ end }}
{{- if $job }}{{ $claim = include "slotboard.formerClaim" $ }}{{ end }}
{{- $metricsToken := include "slotboard.metricsToken" $ }}
{{- $webhookKey := "" }}
{{- if $values.hooks.enabled }}{{ $webhookKey = include "slotboard.webhookKey" $ }}{{ end -}}
metadata:
  labels:
    {{- include "slotboard.labels" $component | nindent 4 }}
    {{- include "slotboard.serverLabel" $ | nindent 4 }}
  annotations:
    checksum/secrets: {{ list $values.secrets $metricsToken $webhookKey | toJson | sha256sum }}
    {{- with $values.podAnnotations }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  serviceAccountName: slotboard
  automountServiceAccountToken: {{ ne .command "beat" }}
  enableServiceLinks: false
  {{- if $job }}
  restartPolicy: OnFailure
  {{- end }}
  securityContext:
    runAsNonRoot: true
    seccompProfile: {type: RuntimeDefault}
    {{- if ne $values.agent.distribution "openshift" }}{{/* It assigns the ids itself. */}}
    runAsUser: 65532
    runAsGroup: 65532
    fsGroup: 65532
    fsGroupChangePolicy: OnRootMismatch
    {{- end }}
  {{- range $field := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" }}
  {{- with get $values $field }}
  {{ $field }}: {{- toYaml . | nindent 4 }}
  {{- end }}
  {{- end }}
  {{- if has .command (list "web" "worker" "hooks") }}
  topologySpreadConstraints:
    - topologyKey: kubernetes.io/hostname
      maxSkew: 1
      whenUnsatisfiable: ScheduleAnyway
      labelSelector:
        matchLabels: {{- include "slotboard.labels" $component | nindent 10 }}
  {{- end }}
  containers:
    - name: slotboard
      image: {{ printf "%s:%s" $values.image.repository (default $.Chart.AppVersion $values.image.tag) | quote }}
      imagePullPolicy: {{ $values.image.pullPolicy }}
      command: [slotboard]
      args:
        - {{ .command }}
        {{- if eq $component "web" }}
        - --bind=:8000
        {{- else if not $job }}
        - --status-bind=:8000
        {{- end }}
        {{- if or $embedded $job }}{{ include "slotboard.clusterArguments" $ | nindent 8 }}{{ end }}
        {{- if and $job $claim }}
        - --move-from=/var/lib/slotboard
        {{- end }}
        {{- if $hooks }}{{ include "slotboard.hooksArguments" $ | nindent 8 }}{{ end }}
      env:
        {{- range $name, $value := $env }}
        - name: {{ $name }}
          value: {{ include "slotboard.text" $value | quote }}
        {{- end }}
      {{- if or $values.secrets $values.existingSecret $metricsToken $webhookKey }}
      envFrom:
        {{- with $values.existingSecret }}
        - secretRef: {name: {{ quote . }}}
        {{- end }}
        {{- if $values.secrets }}
        - secretRef: {name: slotboard-settings}
        {{- end }}
        {{- if $metricsToken }}
        - secretRef: {name: slotboard-metrics}
        {{- end }}
        {{- if $webhookKey }}
        - secretRef: {name: slotboard-webhook}
        {{- end }}
      {{- end }}
      {{- if not $job }}
      ports:
        - {name: http, containerPort: 8000}
        {{- if $hooks }}
        - {name: hooks, containerPort: 8443}
        {{- end }}
      {{- /* Nothing answers until the database has been migrated. */}}
      startupProbe:
        httpGet: {path: /healthz, port: http}
        periodSeconds: 3
        failureThreshold: 200
      livenessProbe:
        httpGet: {path: /healthz, port: http}
        timeoutSeconds: 10
        failureThreshold: 6
      readinessProbe:
        httpGet: {path: /readyz, port: http}
        timeoutSeconds: 5
      {{- end }}
      resources: {{- toYaml (get $values (ternary "beat" $component $job)).resources | nindent 8 }}
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: tmp, mountPath: /tmp}
        {{- if $claim }}
        - {name: data, mountPath: /var/lib/slotboard}
        {{- end }}
        {{- if $hooks }}
        - {name: hooks, mountPath: /run/slotboard/hooks, readOnly: true}
        {{- if $values.hooks.clientCASecret }}
        - {name: clients, mountPath: /run/slotboard/clients, readOnly: true}
        {{- end }}
        {{- end }}
  volumes:
    - {name: tmp, emptyDir: {}}
    {{- if $claim }}
    - name: data
      persistentVolumeClaim:
        claimName: {{ quote $claim }}
    {{- end }}
    {{- if $hooks }}
    - name: hooks
      secret:
        secretName: {{ default "slotboard-hooks" $values.hooks.certificate.existingSecret | quote }}
    {{- with $values.hooks.clientCASecret }}
    - name: clients
      secret:
        secretName: {{ quote . }}
    {{- end }}
    {{- end }}
{{- end }}
