{{- with .Values.configuration }}
{{- if .files }}
{{- $token := dict "name" .tokenSecret "key" "token" }}
{{- if not .tokenSecret }}
{{- $secret := ternary "slotboard-settings" $.Values.existingSecret (hasKey $.Values.secrets "SLOTBOARD_BOOTSTRAP_TOKEN") }}
{{- $_ := required "configuration.files needs configuration.tokenSecret, or SLOTBOARD_BOOTSTRAP_TOKEN in secrets or existingSecret" $secret }}
{{- $token = dict "name" $secret "key" "SLOTBOARD_BOOTSTRAP_TOKEN" }}
{{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "slotboard.metadata" (list $ "slotboard-configuration" "apply") | nindent 2 }}
data: {{ toJson .files }}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "slotboard.metadata" (list $ "slotboard-apply" "apply") | nindent 2 }}
  annotations:
    helm.sh/hook: post-install,post-upgrade,post-rollback
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  {{- /* The server may still be starting, or reading the devices that a binding names. */}}
  backoffLimit: 5
  template:
    metadata:
      labels: {{- include "slotboard.labels" "apply" | nindent 8 }}
      {{- with $.Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
        {{- if ne $.Values.agent.distribution "openshift" }}
        runAsUser: 65532
        {{- end }}
      {{- range $field := list "imagePullSecrets" "nodeSelector" "tolerations" }}
      {{- with get $.Values $field }}
      {{ $field }}: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
      containers:
        - name: apply
          image: {{ printf "%s:%s" $.Values.image.repository (default $.Chart.AppVersion $.Values.image.tag) | quote }}
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          command: [slotboard]
          args: [apply, --filename=., --set=chart{{ if .prune }}, --prune{{ end }}]
          workingDir: /etc/slotboard/files
          env:
            - {name: SLOTBOARD_URL, value: "http://slotboard"}
            - name: SLOTBOARD_TOKEN
              valueFrom:
                secretKeyRef: {{ toJson $token }}
          resources: {{- toYaml $.Values.beat.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: files, mountPath: /etc/slotboard/files, readOnly: true}
      volumes:
        - name: files
          configMap: {name: slotboard-configuration}
{{- end }}
{{- end }}
